//! Assets, which Airflow 2 calls datasets, and the conditions on them that start runs.

use serde::{Deserialize, Serialize};

use crate::ids::AssetName;
use crate::json::Json;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Asset {
    pub name: AssetName,
    pub uri: String,
    pub group: String,
    pub extra: Option<Json>,
    /// An alias stands for whichever assets a task attaches to it while it runs.
    pub is_alias: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AssetCondition {
    Asset(Asset),
    All(Vec<AssetCondition>),
    Any(Vec<AssetCondition>),
}

impl AssetCondition {
    pub fn assets(&self) -> Vec<&Asset> {
        match self {
            Self::Asset(asset) => vec![asset],
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::assets).collect(),
        }
    }

    pub fn holds(&self, updated: &impl Fn(&AssetName) -> bool) -> bool {
        match self {
            Self::Asset(asset) => updated(&asset.name),
            Self::All(parts) => !parts.is_empty() && parts.iter().all(|part| part.holds(updated)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(updated)),
        }
    }
}
