//! State that remembers which of its parts were written, so that a commit holds only those.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use serde::{Deserialize, Serialize};

pub trait Tracked {
    type Patch: Default;

    /// What was written since the last call.
    fn take_patch(&mut self) -> Self::Patch;
    /// The patch that makes this state out of nothing.
    fn snapshot(&self) -> Self::Patch;
    /// Does not count as a write.
    fn apply(&mut self, patch: Self::Patch);
}

/// One value, which is committed whole.
#[derive(Debug, Default)]
pub struct Cell<T> {
    value: T,
    written: bool,
}

impl<T> Cell<T> {
    pub fn edit(&mut self) -> &mut T {
        self.written = true;
        &mut self.value
    }
}

impl<T> Deref for Cell<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Clone> Tracked for Cell<T> {
    type Patch = Option<T>;

    fn take_patch(&mut self) -> Option<T> {
        std::mem::take(&mut self.written).then(|| self.value.clone())
    }

    fn snapshot(&self) -> Option<T> {
        Some(self.value.clone())
    }

    fn apply(&mut self, patch: Option<T>) {
        if let Some(value) = patch {
            self.value = value;
        }
    }
}

/// A map, which is committed entry by entry.
#[derive(Debug)]
pub struct Ledger<K, V> {
    entries: BTreeMap<K, V>,
    written: BTreeSet<K>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LedgerPatch<K, V> {
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub set: Vec<(K, V)>,
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub unset: Vec<K>,
}

impl<K, V> Default for Ledger<K, V> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), written: BTreeSet::new() }
    }
}

impl<K, V> Default for LedgerPatch<K, V> {
    fn default() -> Self {
        Self { set: Vec::new(), unset: Vec::new() }
    }
}

impl<K: Ord + Clone, V> Ledger<K, V> {
    pub fn insert(&mut self, key: K, value: V) {
        self.written.insert(key.clone());
        self.entries.insert(key, value);
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let value = self.entries.remove(key)?;
        self.written.insert(key.clone());
        Some(value)
    }

    pub fn edit(&mut self, key: &K) -> Option<&mut V> {
        let value = self.entries.get_mut(key)?;
        self.written.insert(key.clone());
        Some(value)
    }

    pub fn edit_or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.written.insert(key.clone());
        self.entries.entry(key).or_default()
    }

    /// Removes the entries that match, and gives them.
    pub fn extract(&mut self, mut matches: impl FnMut(&K, &V) -> bool) -> Vec<(K, V)> {
        let found: Vec<_> = self.entries.extract_if(.., |key, value| matches(key, value)).collect();
        self.written.extend(found.iter().map(|(key, _)| key.clone()));
        found
    }
}

impl<K, V> Deref for Ledger<K, V> {
    type Target = BTreeMap<K, V>;
    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

impl<K: Ord + Clone, V: Clone> Tracked for Ledger<K, V> {
    type Patch = LedgerPatch<K, V>;

    fn take_patch(&mut self) -> Self::Patch {
        let mut patch = LedgerPatch::default();
        for key in std::mem::take(&mut self.written) {
            match self.entries.get(&key) {
                Some(value) => patch.set.push((key, value.clone())),
                None => patch.unset.push(key),
            }
        }
        patch
    }

    fn snapshot(&self) -> Self::Patch {
        let set = self.entries.iter().map(|(key, value)| (key.clone(), value.clone())).collect();
        LedgerPatch { set, unset: Vec::new() }
    }

    fn apply(&mut self, patch: Self::Patch) {
        self.entries.extend(patch.set);
        for key in &patch.unset {
            self.entries.remove(key);
        }
    }
}

/// Declares a struct of tracked fields, and the patch that it is stored as.
macro_rules! tracked {
    (
        $(#[$doc:meta])*
        pub struct $name:ident / $patch:ident { $($(#[$field_doc:meta])* $field:ident: $kind:ty,)* }
        $(transient { $($(#[$extra_doc:meta])* $extra:ident: $extra_kind:ty,)* })?
    ) => {
        $(#[$doc])*
        #[derive(Debug, Default)]
        pub struct $name {
            $($(#[$field_doc])* $field: $kind,)*
            $($($(#[$extra_doc])* $extra: $extra_kind,)*)?
        }

        #[derive(Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $patch {
            $(
                #[serde(skip_serializing_if = "crate::json::is_default")]
                pub $field: <$kind as $crate::machine::Tracked>::Patch,
            )*
        }

        impl $crate::machine::Tracked for $name {
            type Patch = $patch;

            fn take_patch(&mut self) -> $patch {
                $patch { $($field: $crate::machine::Tracked::take_patch(&mut self.$field),)* }
            }

            fn snapshot(&self) -> $patch {
                $patch { $($field: $crate::machine::Tracked::snapshot(&self.$field),)* }
            }

            fn apply(&mut self, patch: $patch) {
                $($crate::machine::Tracked::apply(&mut self.$field, patch.$field);)*
            }
        }
    };
}
pub(crate) use tracked;
