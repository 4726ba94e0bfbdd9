//! Blobs as files.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use leeward_engine::ports::Blobs;

use crate::files::{self, if_present};

/// Ends each file's name. No blob's name can hold it, so `a` and `a/b` can both exist.
const FILE_MARK: &str = "@";

pub struct FileBlobs {
    root: PathBuf,
    scratch: PathBuf,
}

impl FileBlobs {
    /// `scratch` is an existing folder on the same file system, for blobs that are still being written.
    pub fn new(root: PathBuf, scratch: PathBuf) -> Self {
        Self { root, scratch }
    }

    /// Runs `action` off the async threads, on the path of `name` followed by `mark`.
    async fn at<T: Send + 'static>(
        &self,
        name: &str,
        mark: &str,
        action: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        let is_valid = |part: &str| !matches!(part, "" | "." | "..") && part.bytes().all(allowed);
        ensure!(name.split('/').all(is_valid), "{name:?} is not a valid name for a blob");
        let path = self.root.join(format!("{name}{mark}"));
        tokio::task::spawn_blocking(move || {
            action(&path).with_context(|| format!("cannot use {}", path.display()))
        })
        .await?
    }
}

#[async_trait]
impl Blobs for FileBlobs {
    async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        let scratch = self.scratch.clone();
        self.at(name, FILE_MARK, move |path| {
            path.parent().map_or(Ok(()), files::create_folder)?;
            files::write(path, &bytes, &scratch).map(drop)
        })
        .await
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        self.at(name, FILE_MARK, |path| if_present(fs::read(path).map(Bytes::from))).await
    }

    async fn get_range(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        self.at(name, FILE_MARK, move |path| {
            let Some(mut file) = if_present(File::open(path))? else { return Ok(None) };
            let start = range.start.min(file.metadata()?.len());
            file.seek(SeekFrom::Start(start))?;
            let mut bytes = Vec::new();
            file.take(range.end.saturating_sub(start)).read_to_end(&mut bytes)?;
            Ok(Some(bytes.into()))
        })
        .await
    }

    async fn exists(&self, name: &str) -> Result<bool> {
        self.at(name, FILE_MARK, Path::try_exists).await
    }

    async fn delete_folder(&self, folder: &str) -> Result<()> {
        self.at(folder, "", |path| if_present(fs::remove_dir_all(path)).map(drop)).await
    }
}

#[cfg(test)]
mod tests {
    use leeward_engine::ports::contract;

    use super::*;

    #[tokio::test]
    async fn keeps_the_contract() {
        let folder = tempfile::tempdir().unwrap();
        contract::blobs(&FileBlobs::new(folder.path().join("blobs"), folder.path().into())).await;
    }

    #[tokio::test]
    async fn no_name_reaches_outside_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let blobs = FileBlobs::new(folder.path().join("blobs"), folder.path().into());
        for name in ["", "..", "../x", "a/../../x", "/x", "a//b", "a/", "a b"] {
            assert!(blobs.put(name, Bytes::new()).await.is_err(), "{name}");
            assert!(blobs.delete_folder(name).await.is_err(), "{name}");
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
