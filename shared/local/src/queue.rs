//! The queue, inside the process. Nothing runs while it is empty.

use std::collections::HashMap;
use std::mem;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use leeward_core::time::Span;
use leeward_engine::ports::{Envelope, Queue};
use parking_lot::Mutex;

type Handler = Box<dyn Fn(Vec<String>) -> BoxFuture<'static, ()> + Send + Sync>;

/// Hands over each group's messages in order and one batch at a time, with all that waits in one batch.
#[derive(Clone, Default)]
pub struct LocalQueue(Arc<Shared>);

#[derive(Default)]
struct Shared {
    handler: OnceLock<Handler>,
    /// A group is here while a task delivers its messages.
    waiting: Mutex<HashMap<String, Vec<String>>>,
}

impl LocalQueue {
    /// Names the receiver, once, before anything is sent. It cannot be given earlier, as it needs the queue.
    pub fn deliver_to<F>(&self, handler: impl Fn(Vec<String>) -> F + Send + Sync + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.0.handler.get_or_init(|| Box::new(move |bodies| Box::pin(handler(bodies))));
    }

    fn push(&self, envelopes: impl IntoIterator<Item = Envelope>) {
        let mut waiting = self.0.waiting.lock();
        for Envelope { group, body } in envelopes {
            let bodies = waiting.entry(group).or_insert_with_key(|group| {
                tokio::spawn(self.clone().deliver(group.clone()));
                Vec::new()
            });
            bodies.push(body);
        }
    }

    async fn deliver(self, group: String) {
        while let (Some(bodies), Some(handler)) = (self.next_batch(&group), self.0.handler.get()) {
            // A panic loses this batch, which only delays. It must not leave the group blocked.
            let _ = AssertUnwindSafe(handler(bodies)).catch_unwind().await;
        }
    }

    fn next_batch(&self, group: &str) -> Option<Vec<String>> {
        let mut waiting = self.0.waiting.lock();
        let bodies = mem::take(waiting.get_mut(group)?);
        if bodies.is_empty() {
            waiting.remove(group);
            return None;
        }
        Some(bodies)
    }
}

#[async_trait]
impl Queue for LocalQueue {
    async fn send(&self, envelopes: Vec<Envelope>) -> Result<()> {
        self.0.handler.get().context("the queue has no receiver")?;
        self.push(envelopes);
        Ok(())
    }

    async fn send_later(&self, envelopes: Vec<(Span, Envelope)>) -> Result<()> {
        for (delay, envelope) in envelopes {
            let (queue, due) = (self.clone(), tokio::time::sleep(delay.as_duration()));
            tokio::spawn(async move {
                due.await;
                queue.push([envelope]);
            });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use leeward_engine::ports::contract;
    use tokio::sync::{mpsc, oneshot};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn keeps_the_contract() {
        let (queue, (sender, delivered)) = (LocalQueue::default(), mpsc::unbounded_channel());
        queue.deliver_to(move |bodies| {
            bodies.into_iter().for_each(|body| sender.send(body).unwrap());
            async {}
        });
        contract::queue(&queue, delivered).await;
    }

    #[tokio::test]
    async fn a_busy_group_gathers_one_batch_and_holds_up_no_other() {
        let (queue, (sender, mut batches)) = (LocalQueue::default(), mpsc::unbounded_channel());
        queue.deliver_to(move |bodies| {
            let (finish, finished) = oneshot::channel::<()>();
            sender.send((bodies, finish)).unwrap();
            async { finished.await.expect("dropping the sender makes the receiver panic") }
        });
        let send = async |group: &str, body: &str| {
            queue.send(vec![Envelope { group: group.into(), body: body.into() }]).await.unwrap();
        };

        send("a", "a1").await;
        let (first, unfinished) = batches.recv().await.unwrap();
        assert_eq!(first, ["a1"]);
        for (group, body) in [("a", "a2"), ("b", "b1"), ("a", "a3")] {
            send(group, body).await;
        }
        assert_eq!(batches.recv().await.unwrap().0, ["b1"]);
        drop(unfinished);
        assert_eq!(batches.recv().await.unwrap().0, ["a2", "a3"]);
    }
}
