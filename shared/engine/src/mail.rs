//! Messages between machines: sending them, and applying each machine's batch in one commit.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::future::join_all;
use leeward_core::dag::Dag;
use leeward_core::machine::{DagNews, Letter, PoolNews, RunNews};
use leeward_core::pool::Pool;
use leeward_core::run::Run;
use leeward_core::time::{Span, Time};
use serde::{Deserialize, Serialize};

use crate::journal::{Hosted, Occasion};
use crate::keys::{self, Address};
use crate::ports::Envelope;
use crate::wake::WakeRow;
use crate::{Engine, codec};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    News {
        to: Address,
        news: News,
        receipt: Option<Receipt>,
    },
    Receipt(Receipt),
    Wake {
        to: Address,
        row: WakeRow,
        recovering: bool,
    },
    /// A timer for a deadline that is too near for the scheduler.
    Nudge {
        to: Address,
        deadline: Time,
    },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    Run(RunNews),
    Dag(DagNews),
    Pool(PoolNews),
}

/// Lets a machine strike a letter from its outbox.
#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub to: Address,
    pub letter: u64,
}

impl Message {
    /// `None` for a chore, which is not sent anywhere.
    pub fn carrying(letter: Letter, receipt: Option<Receipt>) -> Option<Self> {
        let (to, news) = match letter {
            Letter::Run(key, news) => (Address::Run(key), News::Run(news)),
            Letter::Dag(dag_id, news) => (Address::Dag(dag_id), News::Dag(news)),
            Letter::Pool(name, news) => (Address::Pool(name), News::Pool(news)),
            Letter::Chore(_) => return None,
        };
        Some(Self::News { to, news, receipt })
    }

    fn to(&self) -> &Address {
        match self {
            Self::News { to, .. }
            | Self::Receipt(Receipt { to, .. })
            | Self::Wake { to, .. }
            | Self::Nudge { to, .. } => to,
        }
    }
}

/// All that has come for one machine.
#[derive(Default)]
struct Batch {
    positions: Vec<usize>,
    news: Vec<News>,
    struck: Vec<u64>,
    receipts: Vec<Message>,
    occasion: Occasion,
}

impl Engine {
    pub(crate) async fn send(&self, messages: Vec<Message>) -> Result<()> {
        let mut envelopes = Vec::with_capacity(messages.len());
        for message in &messages {
            envelopes.push(self.seal(message).await?);
        }
        if envelopes.is_empty() { Ok(()) } else { self.ports.queue.send(envelopes).await }
    }

    pub(crate) async fn send_letters(&self, letters: impl IntoIterator<Item = Letter>) -> Result<()> {
        self.send(letters.into_iter().filter_map(|letter| Message::carrying(letter, None)).collect()).await
    }

    pub(crate) async fn send_at(&self, messages: Vec<(Time, Message)>) -> Result<()> {
        let mut envelopes = Vec::with_capacity(messages.len());
        for (at, message) in &messages {
            envelopes.push((Span::between(self.now(), *at).max(Span::ZERO), self.seal(message).await?));
        }
        if envelopes.is_empty() { Ok(()) } else { self.ports.queue.send_later(envelopes).await }
    }

    async fn seal(&self, message: &Message) -> Result<Envelope> {
        let to = message.to();
        let name = |content: &[u8]| codec::within(&to.folder())(content);
        let body = codec::pack(&*self.ports.blobs, codec::json(message), name).await?;
        let group = Some(to.to_string()).filter(|group| group.len() <= 1024);
        Ok(Envelope {
            group: group.unwrap_or_else(|| keys::hashed(&to.journal())),
            body: String::from_utf8(body.into())?,
        })
    }

    /// Applies what the queue has delivered. Gives the positions of the messages that were not applied.
    pub async fn dispatch(&self, bodies: Vec<String>) -> Vec<usize> {
        let (mut batches, mut failed) = (BTreeMap::<Address, Batch>::new(), Vec::new());
        for (position, body) in bodies.into_iter().enumerate() {
            match self.decode::<Message>(&body.into()).await {
                Ok(message) => batches.entry(message.to().clone()).or_default().add(position, message),
                Err(error) => {
                    tracing::error!("a message cannot be read: {error:#}");
                    failed.push(position);
                }
            }
        }
        let deliveries = batches.into_iter().map(|(address, mut batch)| async move {
            let positions = std::mem::take(&mut batch.positions);
            let Err(error) = self.deliver(&address, batch).await else { return Vec::new() };
            tracing::error!(%address, "messages could not be applied: {error:#}");
            positions
        });
        failed.extend(join_all(deliveries).await.into_iter().flatten());
        failed.sort_unstable();
        failed
    }

    async fn deliver(&self, address: &Address, mut batch: Batch) -> Result<()> {
        let news = std::mem::take(&mut batch.news).into_iter();
        match address {
            Address::Dag(_) => {
                let news = news.filter_map(|news| if let News::Dag(news) = news { Some(news) } else { None });
                self.apply::<Dag>(address, news.collect(), batch).await
            }
            Address::Pool(_) => {
                let news =
                    news.filter_map(|news| if let News::Pool(news) = news { Some(news) } else { None });
                self.apply::<Pool>(address, news.collect(), batch).await
            }
            Address::Run(key) => {
                let news = news.filter_map(|news| if let News::Run(news) = news { Some(news) } else { None });
                if !batch.occasion.rows.is_empty()
                    && self
                        .read(address, |run: &mut Run| run.purge_at())
                        .await?
                        .is_some_and(|at| at <= self.now())
                {
                    self.purge(key).await?;
                }
                self.apply::<Run>(address, news.collect(), batch).await
            }
        }
    }

    async fn apply<M: Hosted>(&self, address: &Address, news: Vec<M::News>, batch: Batch) -> Result<()> {
        let Batch { struck, mut receipts, mut occasion, .. } = batch;
        occasion.only_receipts = news.is_empty() && occasion.rows.is_empty() && occasion.nudges.is_empty();
        let decide = |machine: &mut M, now| {
            if !machine.is_real() {
                return Ok(news.iter().filter_map(M::bounce).collect());
            }
            struck.iter().for_each(|&letter| machine.outbox().acknowledge(letter));
            news.iter().for_each(|news| machine.receive(news.clone(), now));
            Ok(Vec::new())
        };
        let (bounced, effects) = self.step(address, occasion, decide).await?;
        receipts.extend(bounced.into_iter().filter_map(|letter| Message::carrying(letter, None)));
        self.perform_with(address, effects, receipts).await;
        Ok(())
    }
}

impl Batch {
    fn add(&mut self, position: usize, message: Message) {
        self.positions.push(position);
        match message {
            Message::News { news, receipt, .. } => {
                self.news.push(news);
                self.receipts.extend(receipt.map(Message::Receipt));
            }
            Message::Receipt(receipt) => self.struck.push(receipt.letter),
            Message::Wake { row, recovering, .. } => {
                self.occasion.rows.push(row);
                self.occasion.nudges.push(row.at);
                self.occasion.recovering |= recovering;
            }
            Message::Nudge { deadline, .. } => self.occasion.nudges.push(deadline),
        }
    }
}
