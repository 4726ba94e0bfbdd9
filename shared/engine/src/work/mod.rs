//! The worker: claims a turn, runs it, reports it, and goes on to the next if it may.

mod host;
mod log;
mod log_index;
mod record;
mod xcoms;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use leeward_core::ids::{RunKey, TurnId};
use leeward_core::machine::{Letter, Machine, RunNews};
use leeward_core::run::{Ending, Run};
use leeward_core::time::{Span, Time};
use leeward_core::turn::{Launch, Outcome};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::host::TurnHost;
pub use self::log::{LogCursor, LogPage};
pub use self::log_index::LogIndex;
use self::record::{Lease, RENEW_EVERY};
pub use self::xcoms::Lists;
use crate::journal::Occasion;
use crate::keys::Address;
use crate::runner::{Job, Runner};
use crate::{Engine, Observation};

/// A worker with a deadline takes a further turn only this soon after it began, so that each task
/// gets nearly the whole of its time.
const CHAIN_WITHIN: Span = Span::seconds(20);

/// The turns that this process is running or about to run, so that they can be stopped at once.
#[derive(Default)]
pub struct LocalTurns(Mutex<HashMap<(RunKey, TurnId), CancellationToken>>);

struct Registration<'a> {
    turns: &'a LocalTurns,
    key: (RunKey, TurnId),
    stop: CancellationToken,
}

impl LocalTurns {
    /// `None` if the turn is already here.
    fn register(&self, launch: &Launch) -> Option<Registration<'_>> {
        let (key, stop) = ((launch.run.key.clone(), launch.turn), CancellationToken::new());
        let mut turns = self.0.lock();
        (!turns.contains_key(&key)).then(|| {
            turns.insert(key.clone(), stop.clone());
            Registration { turns: self, key, stop }
        })
    }

    fn get(&self, run: &RunKey, turn: TurnId) -> Option<CancellationToken> {
        self.0.lock().get(&(run.clone(), turn)).cloned()
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.turns.0.lock().remove(&self.key);
    }
}

impl Engine {
    /// Runs a launched turn, and then any that follow from it directly. `deadline` is when this worker
    /// will be stopped. A launch that some worker has already taken does nothing.
    pub async fn work(&self, launch: Launch, runner: &dyn Runner, deadline: Option<Time>) -> Result<()> {
        let arrived_at = self.now();
        let Some(mut registration) = self.local_turns.register(&launch) else { return Ok(()) };
        // Fetched before the claim, so that a failure here uses up no try.
        let mut graph = self.graph(&launch.run.release.definition).await?;
        let Some(mut lease) = Lease::claim(self, &launch).await? else { return Ok(()) };
        let (mut launch, mut chained) = (Arc::new(launch), false);
        loop {
            let host = Arc::new(TurnHost::new(self.clone(), launch.clone()));
            let job = Job {
                launch: launch.clone(),
                graph,
                host: host.clone(),
                stop: registration.stop.clone(),
                deadline,
            };
            let ending = self.run_turn(job, runner, &host, &mut lease, chained).await;
            self.observe(Observation::TurnEnded(&launch, &ending)).await;

            let key = &launch.run.key;
            let news = RunNews::Ended { turn: launch.turn, ending: Box::new(ending.clone()) };
            host.close_log().await;
            let record = lease.finish(&host, ending);
            if !launch.alone {
                let recorded = record.await;
                self.send_letters([Letter::Run(key.clone(), news)]).await?;
                return recorded;
            }
            let now = self.now();
            let early = deadline
                .is_none_or(|deadline| now < arrived_at + CHAIN_WITHIN.min(fifth(arrived_at, deadline)));
            let may_chain = early && launch.queue.is_none() && self.ports.launcher.may_chain(key);
            let decide = |run: &mut Run, now| {
                if may_chain {
                    run.offer_to_chain(
                        deadline.map_or(Span::from(f64::MAX), |deadline| Span::between(now, deadline)),
                    );
                }
                if run.exists() {
                    run.receive(news.clone(), now);
                }
                Ok(())
            };
            let address = Address::Run(key.clone());
            let commit = self.step(&address, Occasion { hopeful: chained, ..Occasion::default() }, decide);
            let (recorded, committed) = futures::join!(record, commit);
            let Ok(((), mut effects)) = committed else {
                return self.send_letters([Letter::Run(key.clone(), news)]).await;
            };
            let next =
                effects.chained.take().and_then(|next| Some((self.local_turns.register(&next)?, next)));
            self.perform(&address, effects).await;
            let Some((next_registration, next)) = next else { return recorded };
            if let Err(error) = recorded {
                tracing::warn!(%address, "the end of a task's log could not be stored: {error:#}");
            }
            graph = self.graph(&next.run.release.definition).await?;
            (lease, registration) = (Lease::inherit(self, &next, now), next_registration);
            (launch, chained) = (Arc::new(next), true);
        }
    }

    async fn run_turn(
        &self,
        job: Job,
        runner: &dyn Runner,
        host: &TurnHost,
        lease: &mut Lease,
        chained: bool,
    ) -> Ending {
        let (launch, stop, began_at) = (job.launch.clone(), job.stop.clone(), self.now());
        let over = CancellationToken::new();
        let run = async {
            let report = runner.run(job).await;
            let ended_at = self.now();
            let report = match self.store_xcoms(&launch, report).await {
                Ok(report) => report,
                Err(error) => {
                    let reason = format!("its XComs could not be stored: {error:#}");
                    crate::runner::Host::log(host, format!("{reason}\n").as_bytes()).await;
                    Outcome::failed(reason).into()
                }
            };
            over.cancel();
            Ending { began_at, ended_at, report }
        };
        // Most turns are over before the first beat, and so cost no write for any of this.
        let beat = Duration::from_millis(if self.ports.store.is_exclusive() { 200 } else { 1000 });
        let tend = async {
            let mut announced = chained;
            while over.run_until_cancelled(tokio::time::sleep(beat)).await.is_some() {
                if !std::mem::replace(&mut announced, true) {
                    let began = RunNews::Began { turn: launch.turn, at: began_at };
                    announced = self.send_letters([Letter::Run(launch.run.key.clone(), began)]).await.is_ok();
                }
                host.flush_log().await;
            }
        };
        let renew = async {
            while over.run_until_cancelled(tokio::time::sleep(RENEW_EVERY)).await.is_some() {
                if !lease.renew(host).await {
                    stop.cancel();
                }
            }
        };
        futures::join!(run, tend, renew).0
    }
}

fn fifth(from: Time, to: Time) -> Span {
    Span::from(Span::between(from, to).as_seconds() / 5.0)
}
