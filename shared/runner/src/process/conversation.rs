//! One command to a Python process, seen through to its reply or to the process's end.

use std::collections::HashMap;
use std::fmt;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use leeward_core::json::Json;
use leeward_engine::runner::Job;
use leeward_native::Workplace;
use nix::sys::signal::Signal;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::calls;
use super::child::{Child, Event};
use super::protocol::{Command, Message};
use crate::secrets::UserSecrets;

/// A process's own forks keep its socket open, so its death is not always seen there.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const TAIL_BYTES: usize = 32 * 1024;

pub struct Conversation<'a> {
    pub secrets: &'a UserSecrets,
    pub place: &'a Workplace,
    /// The turn whose log gets the output. With none, only the end of the output is kept.
    pub job: Option<&'a Job>,
    /// Between SIGTERM and SIGKILL.
    pub grace: Duration,
}

pub struct Ending<Why> {
    pub reply: Result<Message, Death>,
    /// Set if the process was told to stop, even if it then replied.
    pub interrupted: Option<Why>,
    /// Masked.
    pub tail: String,
}

pub enum Death {
    /// It never got the command, so another process can be given it.
    Unborn,
    /// The exit status, or minus the signal.
    Ended(Option<i32>),
    Garbled(String),
}

impl fmt::Display for Death {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unborn => write!(formatter, "could not be started"),
            Self::Ended(None) => write!(formatter, "ended unexpectedly"),
            Self::Ended(Some(status @ 0..)) => {
                write!(formatter, "exited with status {status} before it had finished")
            }
            Self::Ended(Some(signal)) => match Signal::try_from(-signal) {
                Ok(Signal::SIGKILL) => {
                    write!(formatter, "was killed by SIGKILL, most likely for being out of memory")
                }
                Ok(Signal::SIGSEGV) => write!(formatter, "crashed with a segmentation fault (SIGSEGV)"),
                Ok(signal) => write!(formatter, "was ended by {signal}"),
                Err(_) => write!(formatter, "was ended by signal {}", -signal),
            },
            Self::Garbled(reason) => write!(formatter, "sent a reply that cannot be used: {reason}"),
        }
    }
}

impl Conversation<'_> {
    /// When `interruption` comes, the process is stopped. If there is no reply, its whole tree has ended.
    pub async fn hold<Why>(
        &self,
        child: &mut Child,
        command: &Command<'_>,
        interruption: impl Future<Output = Why>,
    ) -> Ending<Why> {
        let mut tail = Vec::new();
        let mut interrupted = None;
        let mut calls = FuturesUnordered::new();
        let mut cancels = HashMap::<String, CancellationToken>::new();
        let mut interruption = pin!(interruption);
        let mut timer = pin!(sleep(CHECK_INTERVAL));
        let mut status = None;

        child.may_leave_strays = true;
        let is_sent = child.send(command);
        let reply = loop {
            if !is_sent {
                break Err(Death::Unborn);
            }
            tokio::select! {
                event = child.next() => match event {
                    Event::Output(bytes) => self.record(&bytes, &mut tail).await,
                    Event::Message(Message::Call { id, request }) => {
                        // A native operator's output must follow what was printed before it.
                        self.record(&child.drain(), &mut tail).await;
                        let cancel = cancels.entry(id.clone()).or_default().clone();
                        calls.push(async move {
                            (id, calls::serve(&request, self.secrets, self.job, self.place, cancel).await)
                        });
                    }
                    Event::Message(Message::Cancel(id)) => cancels.get(&id).into_iter().for_each(CancellationToken::cancel),
                    Event::Message(Message::Rendered(fields)) => self.job.into_iter().for_each(|job| job.host.rendered(fields.clone())),
                    Event::Message(reply) => break Ok(reply),
                    Event::Garbled(reason) => break Err(Death::Garbled(reason)),
                    Event::Closed if child.has_started() => break Err(Death::Ended(status)),
                    Event::Closed => break Err(Death::Unborn),
                },
                Some((id, result)) = calls.next() => {
                    cancels.remove(&id);
                    let (value, error) = match result {
                        Ok(value) => (value, None),
                        Err(error) => (Json::default(), Some(format!("{error:#}"))),
                    };
                    child.send(&Command::Reply { id, value, error });
                }
                why = &mut interruption, if interrupted.is_none() => {
                    interrupted = Some(why);
                    child.signal(Signal::SIGTERM);
                    timer.as_mut().reset(Instant::now() + self.grace);
                }
                () = &mut timer => {
                    if interrupted.is_some() || status.is_some() {
                        break Err(Death::Ended(status));
                    }
                    // If it has ended, its reply may still be in the socket, which now closes.
                    status = child.status(false).await;
                    timer.as_mut().reset(Instant::now() + CHECK_INTERVAL);
                }
            }
        };

        let reply = match reply {
            Ok(reply) => Ok(reply),
            Err(death) => match (child.kill().await, death) {
                (killed, Death::Ended(seen)) => Err(Death::Ended(seen.or(killed))),
                (_, death) => Err(death),
            },
        };
        self.record(&child.drain(), &mut tail).await;
        cancels.values().for_each(CancellationToken::cancel);
        // A native operator is given the chance to end its own processes cleanly.
        let _ = tokio::time::timeout(self.grace, calls.count()).await;
        Ending { reply, interrupted, tail: self.secrets.masks().text(&String::from_utf8_lossy(&tail)) }
    }

    async fn record(&self, bytes: &[u8], tail: &mut Vec<u8>) {
        match self.job {
            _ if bytes.is_empty() => {}
            Some(job) => job.host.log(bytes).await,
            None => {
                tail.extend_from_slice(bytes);
                tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
            }
        }
    }
}
