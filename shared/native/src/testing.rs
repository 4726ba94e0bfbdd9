//! What the crate's tests share.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use async_trait::async_trait;
use leeward_core::model::{DagDef, Flavor};
use leeward_engine::runner::Secrets;
use leeward_engine::vault::Connection;

use crate::Workplace;
use crate::yaml::{self, Compiled};

pub fn compile(text: impl AsRef<[u8]>, airflow: Option<Flavor>) -> Compiled {
    yaml::compile("dags/a.yaml", text.as_ref(), Path::new("dags"), airflow, &Workplace::default())
}

pub fn dag(text: impl AsRef<[u8]>, airflow: Option<Flavor>) -> DagDef {
    let mut compiled = compile(text, airflow);
    assert_eq!((compiled.errors, compiled.dags.len()), (Vec::new(), 1));
    compiled.dags.remove(0)
}

pub struct Variables(pub BTreeMap<String, String>);

#[async_trait]
impl Secrets for Variables {
    async fn variable(&self, key: &str) -> Result<Option<String>> {
        Ok(self.0.get(key).cloned())
    }

    async fn set_variable(&self, _: &str, _: String, _: Option<String>) -> Result<()> {
        bail!("a template cannot set a Variable")
    }

    async fn delete_variable(&self, _: &str) -> Result<()> {
        bail!("a template cannot delete a Variable")
    }

    async fn connection(&self, id: &str) -> Result<Option<Connection>> {
        Ok((id == "db")
            .then(|| Connection::parse(id, "postgres://ann@host:5432/sales?mode=ro"))
            .transpose()?)
    }
}
