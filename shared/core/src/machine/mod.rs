//! What the run, DAG and pool machines have in common.
//!
//! A machine is told things, settles, and then gives a patch of what changed. The engine commits the
//! patch, and only then sends the letters that the machine has put in its outbox.

mod letters;
mod tracked;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::letters::{Chore, DagNews, Lane, Letter, PoolNews, PoolRequest, RunNews, Seat, Watcher};
pub(crate) use self::tracked::tracked;
pub use self::tracked::{Cell, Ledger, LedgerPatch, Tracked};
use crate::time::Time;

pub trait Machine: Default + Tracked<Patch: PartialEq + Serialize + DeserializeOwned + Send + Sync> {
    /// What other machines and workers tell it. Any of it may come twice, late or out of order.
    type News: Clone + Send + Sync;

    fn receive(&mut self, news: Self::News, now: Time);
    /// Does all that is due, and all that follows from what it has been told.
    fn settle(&mut self, now: Time);
    fn outbox(&mut self) -> &mut Outbox;
    /// When it next has something to do unprompted.
    fn deadline(&self) -> Option<Time>;
    /// Whether it waits for an acknowledgement or a worker, either of which may never answer.
    fn is_owed(&self) -> bool;
}

/// A command that a machine will not carry out. Nothing has changed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Invalid(String),
}

tracked! {
    /// Letters are kept, and sent again, until they are acknowledged.
    pub struct Outbox / OutboxPatch {
        serial: Cell<u64>,
        letters: Ledger<u64, Letter>,
    }
    transient {
        unsent: Vec<u64>,
    }
}

impl Outbox {
    /// A number that this machine has never given before.
    pub fn next_serial(&mut self) -> u64 {
        *self.serial.edit() += 1;
        *self.serial
    }

    pub fn post(&mut self, letter: Letter) {
        let serial = self.next_serial();
        self.letters.insert(serial, letter);
        self.unsent.push(serial);
    }

    /// For a chore that works from the latest state, so that one pending copy is enough.
    pub fn post_once(&mut self, chore: Chore) {
        let letter = Letter::Chore(chore);
        self.withdraw(|pending| *pending == letter);
        self.post(letter);
    }

    pub fn withdraw(&mut self, matches: impl Fn(&Letter) -> bool) {
        self.letters.extract(|_, letter| matches(letter));
    }

    pub fn acknowledge(&mut self, serial: u64) {
        self.letters.remove(&serial);
    }

    pub fn is_pending(&self, serial: u64) -> bool {
        self.letters.contains_key(&serial)
    }

    pub fn pending(&self) -> impl Iterator<Item = &Letter> {
        self.letters.values()
    }

    pub fn is_empty(&self) -> bool {
        self.letters.is_empty()
    }

    pub fn resend(&mut self) {
        self.unsent = self.letters.keys().copied().collect();
    }

    /// In the order of posting. A new run brings along any earlier ones still pending, since
    /// `depends_on_past` relies on runs being created in order.
    pub fn take_unsent(&mut self) -> Vec<(u64, Letter)> {
        let creates = |letter: &Letter| matches!(letter, Letter::Chore(Chore::Create { .. }));
        let mut serials = std::mem::take(&mut self.unsent);
        if serials.iter().filter_map(|serial| self.letters.get(serial)).any(creates) {
            serials
                .extend(self.letters.iter().filter(|(_, letter)| creates(letter)).map(|(serial, _)| serial));
            serials.sort_unstable();
            serials.dedup();
        }
        serials.into_iter().filter_map(|serial| Some((serial, self.letters.get(&serial)?.clone()))).collect()
    }
}
