//! Users' values, kept as the JSON text they came in.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Valid JSON that is never parsed on its way through, so that every digit of a number survives.
///
/// serde cannot buffer it: a type that holds one must not be `flatten`ed, `untagged` or internally tagged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Json(Arc<RawValue>);

impl Json {
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    /// # Panics
    /// If the value has a map whose keys are not strings or numbers.
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("a value that JSON can hold").into())
    }

    pub fn empty_object() -> Self {
        Self::of(&serde_json::Map::new())
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub fn read<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.text())
    }
}

impl Default for Json {
    fn default() -> Self {
        Self::of(&())
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

/// For `skip_serializing_if`: stored items are paid for by the kilobyte.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
