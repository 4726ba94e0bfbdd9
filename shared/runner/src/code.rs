//! Keeps the text that a DAG was loaded from, so that a run ends with the code it started with.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Context, Result};
use leeward_core::ids::CodeId;
use leeward_core::json::Json;
use leeward_engine::ports::Blobs;
use lru::LruCache;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Where a run's code comes from.
#[derive(Clone)]
pub enum Code {
    /// The project's files may change, so the text of each version is stored.
    Kept(Arc<dyn Blobs>),
    /// The project's files never change, and go by this id.
    Fixed(CodeId),
}

/// The text of a DAG file and of the user's modules, by path from the project's root.
pub type Sources = BTreeMap<String, String>;

/// A DAG file is stored whole, and the modules that it may share with others by their hashes.
#[derive(Serialize, Deserialize)]
struct Snapshot {
    format: u32,
    file: String,
    text: Option<String>,
    modules: BTreeMap<String, String>,
}

pub struct CodeStore {
    code: Code,
    recent: Mutex<LruCache<CodeId, Json>>,
}

impl CodeStore {
    pub fn new(code: Code) -> Self {
        Self { code, recent: Mutex::new(LruCache::new(const { NonZeroUsize::new(64).unwrap() })) }
    }

    /// The id for code whose hash is given, which has been kept or needs no keeping.
    pub fn id(&self, hash: &str) -> CodeId {
        match &self.code {
            Code::Kept(_) => hash.into(),
            Code::Fixed(id) => id.clone(),
        }
    }

    /// Gives the hash of the whole.
    pub async fn keep(&self, file: &str, sources: &Sources) -> Result<String> {
        let mut modules = BTreeMap::new();
        for (path, text) in sources.iter().filter(|(path, _)| *path != file) {
            modules.insert(path.clone(), self.put(text.as_bytes()).await?);
        }
        let snapshot = Snapshot { format: 1, file: file.into(), text: sources.get(file).cloned(), modules };
        self.put(&serde_json::to_vec(&snapshot)?).await
    }

    async fn put(&self, bytes: &[u8]) -> Result<String> {
        let hash = hash(bytes);
        let name = format!("sources/{hash}");
        if let Code::Kept(blobs) = &self.code
            && !blobs.exists(&name).await?
        {
            blobs.put(&name, bytes.to_vec().into()).await?;
        }
        Ok(hash)
    }

    /// [`Sources`] as JSON. What is not among them is read from the project.
    pub async fn sources(&self, id: &CodeId) -> Result<Json> {
        let Code::Kept(blobs) = &self.code else { return Ok(Json::empty_object()) };
        if let Some(sources) = self.recent.lock().get(id) {
            return Ok(sources.clone());
        }
        let get = async |hash: &str| {
            let stored = blobs.get(&format!("sources/{hash}")).await?;
            stored.context(
                "the code that this run started with is no longer stored: rerun it on the latest version",
            )
        };
        let snapshot: Snapshot = serde_json::from_slice(&get(id).await?)?;
        anyhow::ensure!(snapshot.format == 1, "this run's code was stored by a newer version of Leeward");
        let mut sources: Sources = snapshot.text.map(|text| (snapshot.file, text)).into_iter().collect();
        for (path, hash) in snapshot.modules {
            sources.insert(path, String::from_utf8(get(&hash).await?.into())?);
        }
        let sources = Json::of(&sources);
        self.recent.lock().put(id.clone(), sources.clone());
        Ok(sources)
    }
}

pub fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}
