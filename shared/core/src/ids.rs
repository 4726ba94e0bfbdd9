//! One type for each kind of identifier.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = str;
            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )*};
}

names! {
    DagId;
    /// With the prefixes of its groups, as in `extract.users`.
    TaskId;
    GroupId;
    /// The name that users know a run by. It can be used again once the run is deleted.
    RunId;
    /// The key of a run's journal. Unlike a [`RunId`], it is never used twice.
    RunKey;
    PoolName;
    /// An asset's name, which is its URI when it was given no other.
    AssetName;
    /// The hash of a stored DAG definition.
    DefinitionId;
    /// Names the code that a definition came from. Only the runner knows what it points to.
    CodeId;
}

/// Airflow's map index: -1 for a task that is not mapped.
pub type MapIndex = i32;
pub const UNMAPPED: MapIndex = -1;

/// A task's position in its DAG's definition.
pub type TaskIndex = usize;

/// Numbers the turns of one run, and is never used twice in it.
pub type TurnId = u64;

/// Numbers one run's requests for admission, pool slots or news of another run. Never used twice in it.
pub type Ticket = u64;

pub type BackfillId = u64;

/// The same number for the same parts, everywhere. Below 2^53, so that JavaScript reads it exactly.
pub fn digest(parts: &[&str]) -> u64 {
    let hash = blake3::hash(parts.join("\0").as_bytes());
    let [a, b, c, d, e, f, g, h, ..] = *hash.as_bytes();
    u64::from_le_bytes([a, b, c, d, e, f, g, h]) >> 11
}
