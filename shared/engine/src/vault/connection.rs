//! How to reach an outside system.

use serde::{Deserialize, Serialize};

/// It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Connection {
    pub conn_id: String,
    pub conn_type: Option<String>,
    pub description: Option<String>,
    pub host: Option<String>,
    pub port: Option<i64>,
    pub login: Option<String>,
    pub password: Option<String>,
    pub schema: Option<String>,
    /// The text of a JSON object.
    pub extra: Option<String>,
}
