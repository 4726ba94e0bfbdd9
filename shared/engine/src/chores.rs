//! Carries out what a commit calls for. A failure here only delays, so it is logged and not passed on.

use anyhow::{Result, bail};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use leeward_core::dag::{Dag, DagSummary, Reprocess};
use leeward_core::machine::{Chore, DagNews, Lane, Letter, Machine, RunNews, Seat, Watcher};
use leeward_core::run::{Clear, Run};
use leeward_core::schedule::Slot;
use leeward_core::state::RunState;
use leeward_core::turn::{RunInfo, RunSelector, Verdict};

use crate::journal::{Effects, Summary};
use crate::keys::Address;
use crate::mail::{Message, Receipt};
use crate::service::{AuditEntry, Creation};
use crate::wake::NUDGE_WITHIN;
use crate::{Engine, Observation};

fn report(address: &Address, what: &str, result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!(%address, "{what} failed, and will be tried again: {error:#}");
    }
}

impl Engine {
    /// Boxed, since a chore can commit to another machine and so lead back here.
    pub(crate) fn perform<'a>(&'a self, address: &'a Address, effects: Effects) -> BoxFuture<'a, ()> {
        self.perform_with(address, effects, Vec::new()).boxed()
    }

    /// `receipts` go out together with the machine's own letters, so that they are applied together.
    pub(crate) async fn perform_with(&self, address: &Address, effects: Effects, mut receipts: Vec<Message>) {
        let Effects { sequence, letters, sender, launches, inspections, nudge, mut spent_rows, .. } = effects;
        let mut chores = Vec::new();
        for (letter, content) in letters {
            match content {
                Letter::Chore(chore) => chores.push((letter, chore)),
                content => {
                    receipts.extend(Message::carrying(content, Some(Receipt { to: address.clone(), letter })))
                }
            }
        }
        let launch =
            async { if launches.is_empty() { Ok(()) } else { self.ports.launcher.launch(launches).await } };
        let nudge = nudge.filter(|&deadline| deadline < self.now() + NUDGE_WITHIN);
        let nudge = nudge.map(|deadline| (deadline, Message::Nudge { to: address.clone(), deadline }));
        let inspect = async {
            let Address::Run(run) = address else { return };
            let each = |(id, turn, launch)| self.inspect(run, id, turn, launch);
            let results = stream::iter(inspections).map(each).buffer_unordered(32);
            results.for_each(async |result| report(address, "looking in on a task", result)).await;
        };
        let chores = async {
            if let Some(sender) = &sender {
                self.do_chores(address, sequence, sender, chores).await;
            }
        };
        let sweep = async {
            spent_rows.sort_unstable();
            spent_rows.dedup();
            let keys: Vec<_> = spent_rows.iter().map(|row| row.key(address)).collect();
            if keys.is_empty() { Ok(()) } else { self.ports.store.delete_many(keys).await }
        };
        let (launched, sent, nudged, (), (), swept) = futures::join!(
            launch,
            self.send(receipts),
            self.send_at(nudge.into_iter().collect()),
            inspect,
            chores,
            sweep
        );
        for (what, result) in
            [("a launch", launched), ("a message", sent), ("a timer", nudged), ("a clean-up", swept)]
        {
            report(address, what, result);
        }
    }

    async fn do_chores(&self, address: &Address, sequence: u64, sender: &Summary, chores: Vec<(u64, Chore)>) {
        let (mut answers, mut may_create) = (Vec::new(), true);
        for (letter, chore) in chores {
            let creates = matches!(chore, Chore::Create { .. });
            // Runs are made in order, so none is made after one that could not be.
            if creates && !may_create {
                continue;
            }
            match self.do_chore(address, sequence, sender, letter, chore).await {
                Ok(Some(answer)) => answers.extend(Message::carrying(answer, None)),
                Ok(None) => answers.push(Message::Receipt(Receipt { to: address.clone(), letter })),
                Err(error) => {
                    may_create &= !creates;
                    report(address, "a chore", Err(error));
                }
            }
        }
        report(address, "a message", self.send(answers).await);
    }

    /// Gives the answer, if the chore has one. A plain receipt settles the others.
    async fn do_chore(
        &self,
        address: &Address,
        sequence: u64,
        sender: &Summary,
        letter: u64,
        chore: Chore,
    ) -> Result<Option<Letter>> {
        match (chore, sender, address) {
            (Chore::Summarize, Summary::Run { summary, deleted: true, .. }, _) => {
                self.unlist_run(&summary.info).await?
            }
            (Chore::Summarize, Summary::Run { summary, revised, .. }, _) => {
                self.list_run(summary, sequence, *revised).await?
            }
            (Chore::Summarize, Summary::Dag(dag), Address::Dag(dag_id)) => {
                self.list_dag(dag_id, dag.as_deref(), sequence).await?
            }
            (Chore::Summarize, Summary::Pool(pool), Address::Pool(name)) => {
                self.list_pool(name, pool.as_ref(), sequence).await?
            }
            (Chore::Create { run, reprocess }, ..) => {
                let dag_id = run.dag_id.clone();
                let backfill = run.backfill;
                let (seat, stays_failed) = self.create_for_dag(*run, reprocess).await?;
                let failed_in = backfill.filter(|_| stays_failed);
                return Ok(Some(Letter::Dag(dag_id, DagNews::Created { letter, seat, failed_in })));
            }
            (Chore::Plan { last }, Summary::Dag(dag), Address::Dag(dag_id)) => {
                let next = self.plan_next(dag.as_deref(), last).await;
                return Ok(Some(Letter::Dag(dag_id.clone(), DagNews::Planned { letter, next })));
            }
            (Chore::Watch(watcher), ..) => self.route(*watcher).await?,
            (Chore::Emit(event), ..) => self.announce_asset_event(*event).await?,
            (Chore::Alert { event, detail }, ..) => {
                let mut entry = AuditEntry { event, detail: Some(detail), ..AuditEntry::default() };
                match (sender, address) {
                    (Summary::Run { summary, .. }, _) => {
                        (entry.dag_id, entry.run_id) =
                            (Some(summary.info.dag_id.clone()), Some(summary.info.run_id.clone()));
                    }
                    (_, Address::Dag(dag_id)) => entry.dag_id = Some(dag_id.clone()),
                    _ => {}
                }
                self.alert(entry).await?;
            }
            (chore, ..) => bail!("{address} cannot ask for {chore:?}"),
        }
        Ok(None)
    }

    pub(crate) async fn alert(&self, entry: AuditEntry) -> Result<()> {
        let (dag_id, run_id) = (entry.dag_id.as_deref(), entry.run_id.as_deref());
        tracing::warn!(dag_id, run_id, "{}: {}", entry.event, entry.detail.as_deref().unwrap_or_default());
        self.observe(Observation::Alert(&entry)).await;
        Ok(self.audit(entry).await?)
    }

    async fn plan_next(&self, dag: Option<&DagSummary>, last: Option<Slot>) -> Result<Option<Slot>, String> {
        let Some(dag) = dag else { return Ok(None) };
        let slots = self.ask_timetable(dag, last, self.now(), 1, None).await;
        slots.map(|slots| slots.first().copied()).map_err(|error| error.to_string())
    }

    /// Gives the seat that the run waits for, if the DAG must count it, and whether its date had a
    /// failed run that was left as it was.
    async fn create_for_dag(&self, info: RunInfo, reprocess: Reprocess) -> Result<(Option<Seat>, bool)> {
        let existing = match self.create_run(info.clone(), None).await? {
            Creation::Made(_, seat) => return Ok((seat, false)),
            Creation::Exists(key) => Address::Run(key),
        };
        let graph = self.graph(&info.release.definition).await?;
        let lane = info.backfill.map_or(Lane::Normal, Lane::Backfill);
        let decide = |run: &mut Run, now| {
            let alive = run.exists() && run.status().deleted_at.is_none();
            if alive && run.info().backfill != info.backfill && reprocess.covers(run.status().state) {
                let release = Some((info.release.clone(), graph.clone()));
                run.clear(
                    Clear { release, conf: info.conf.clone(), backfill: info.backfill, ..Clear::default() },
                    now,
                );
            }
            let stays_failed =
                alive && run.info().backfill != info.backfill && run.status().state == RunState::Failed;
            Ok((run.status().seat.clone().filter(|seat| seat.lane == lane), stays_failed))
        };
        Ok(self.command(&existing, decide).await?)
    }

    /// Commits the watcher wherever it belongs, so that the receipt for its chore is the truth.
    async fn route(&self, watcher: Watcher) -> Result<()> {
        let watch = &watcher.watch;
        let mut found = self.find_selected(&watch.dag_id, &watch.run).await?;
        if found.is_none() && !matches!(watch.run, RunSelector::Before(_)) {
            let leave = |dag: &mut Dag, now| {
                dag.receive(DagNews::Watched(Box::new(watcher.clone())), now);
                Ok(())
            };
            self.command(&Address::Dag(watch.dag_id.clone()), leave).await?;
            // The run may have been made, and the DAG told of it, since the first look.
            found = self.find_selected(&watch.dag_id, &watch.run).await?;
            if found.is_none() {
                return Ok(());
            }
        }
        let (to, news) = match found {
            Some(run) => (run, RunNews::Watched(Box::new(watcher))),
            None => {
                let Watcher { run, ticket, instance, .. } = watcher;
                (run, RunNews::Seen { instance, ticket, verdict: Some(Verdict::Allowed) })
            }
        };
        let tell = |run: &mut Run, now| {
            if run.exists() {
                run.receive(news.clone(), now);
            }
            Ok(())
        };
        Ok(self.command(&Address::Run(to), tell).await?)
    }
}
