//! The folder that holds a project's state, and who may write to it.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::files::{self, if_present};
use crate::{Database, FileBlobs};

const DATABASE: &str = "leeward.db";
const BLOBS: &str = "blobs";
const KEY: &str = "secret.key";
const LOCK: &str = "leeward.lock";
const SERVER: &str = "server.json";
const SCRATCH: &str = "scratch";

#[derive(Clone)]
pub struct Home {
    folder: PathBuf,
}

/// How to reach a home's running server. Only the home's user can read it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ServerAddress {
    pub url: String,
    pub process_id: u32,
    /// Signs in as an administrator for as long as that server runs.
    pub token: String,
}

pub enum Access {
    Owned(Ownership),
    Served(ServerAddress),
}

/// The right to write to a home, which one process has at a time.
pub struct Ownership {
    home: Home,
    lock: Arc<File>,
    announcement: Option<File>,
}

impl Home {
    pub fn at(folder: &Path) -> Result<Self> {
        Ok(Self { folder: std::path::absolute(folder)? })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Takes the home, or finds the server that has it. Waits while a brief command has it.
    pub async fn access(&self) -> Result<Access> {
        let lock =
            self.open_lock().with_context(|| format!("cannot use {} as the home", self.folder.display()))?;
        loop {
            if acquired(lock.try_lock())? {
                if_present(fs::remove_dir_all(self.path(SCRATCH)))?;
                fs::DirBuilder::new()
                    .mode(0o700)
                    .create(self.path(SCRATCH))
                    .with_context(|| format!("cannot write to {}", self.folder.display()))?;
                return Ok(Access::Owned(Ownership {
                    home: self.clone(),
                    lock: lock.into(),
                    announcement: None,
                }));
            }
            if let Some(address) = self.server()? {
                return Ok(Access::Served(address));
            }
            // A blocking wait would never end if the next holder were a server.
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Like [`Self::access`], but a running server is an error.
    pub async fn own(&self) -> Result<Ownership> {
        match self.access().await? {
            Access::Owned(ownership) => Ok(ownership),
            Access::Served(ServerAddress { url, process_id, .. }) => Err(anyhow!(
                "a server is already using {}: process {process_id}, at {url}. \
                 Stop it first, or set LEEWARD_HOME to another folder",
                self.folder.display()
            )),
        }
    }

    /// A server holds a lock on its address, so one that a killed server left behind is ignored.
    pub fn server(&self) -> Result<Option<ServerAddress>> {
        let Some(file) = if_present(File::open(self.path(SERVER)))? else { return Ok(None) };
        if acquired(file.try_lock_shared())? {
            return Ok(None);
        }
        Ok(Some(serde_json::from_reader(io::BufReader::new(file))?))
    }

    /// The database, for reading, whoever has the home. `None` if there is none yet.
    pub fn read(&self) -> Result<Option<Arc<Database>>> {
        let path = self.path(DATABASE);
        path.try_exists()?.then(|| Database::open_to_read(&path).map(Arc::new)).transpose()
    }

    pub fn blobs(&self) -> FileBlobs {
        FileBlobs::new(self.path(BLOBS), self.path(SCRATCH))
    }

    /// What Variables and Connections are encrypted with. It is made with the database.
    pub fn key(&self) -> Result<[u8; 32]> {
        let path = self.path(KEY);
        let key = if_present(fs::read(&path))?.and_then(|bytes| bytes.try_into().ok());
        key.with_context(|| {
            format!(
                "{} is missing or damaged, and the stored Variables and Connections cannot be read without it. \
                 Copy it from a backup",
                path.display()
            )
        })
    }

    /// Copies the home to a new folder, which can itself be used as a home. A server may be running.
    pub fn back_up(&self, folder: &Path) -> Result<()> {
        let database =
            self.read()?.with_context(|| format!("{} holds no database", self.folder.display()))?;
        let folder = std::path::absolute(folder)?;
        ensure!(!folder.try_exists()?, "{} already exists: name a new folder", folder.display());
        let parent = folder.parent().context("a backup needs a folder of its own")?;
        files::create_folder(parent).with_context(|| format!("cannot create {}", parent.display()))?;
        ensure!(
            !parent.canonicalize()?.starts_with(self.folder.canonicalize()?),
            "{} is inside the home: name a folder elsewhere",
            folder.display()
        );

        let partial =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?;
        // The database goes first: a blob is written before any item that names it.
        database.copy_to(&partial.path().join(DATABASE), partial.path())?;
        files::write(&partial.path().join(KEY), &self.key()?, partial.path())?;
        copy(&self.path(BLOBS), &partial.path().join(BLOBS)).context("cannot copy the home's files")?;
        fs::rename(partial.path(), &folder)?;
        Ok(files::sync_entry(&folder)?)
    }

    fn open_lock(&self) -> Result<File> {
        // Looked for first: another command may be making the home, and it makes the lock before these.
        let taken = [SCRATCH, BLOBS, KEY, SERVER].into_iter().find(|name| self.path(name).exists());
        if !self.path(LOCK).try_exists()? && !self.path(DATABASE).try_exists()? {
            if let Some(name) = taken {
                bail!("it has a '{name}' that is not Leeward's. Set LEEWARD_HOME to a folder of its own");
            }
            files::create_folder(&self.folder)?;
            // A folder that holds other things keeps its permissions. All that we put in it is private anyway.
            if fs::read_dir(&self.folder)?.next().is_none() {
                fs::set_permissions(&self.folder, Permissions::from_mode(0o700))?;
                // The home is usually inside a repository, and its key must not be committed.
                fs::write(self.path(".gitignore"), "*\n")?;
            }
        }
        Ok(File::options().append(true).create(true).mode(0o600).open(self.path(LOCK))?)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }
}

impl Ownership {
    /// Opens the database, which it creates in a new home.
    pub fn open(&self) -> Result<Arc<Database>> {
        let (path, scratch) = (self.home.path(DATABASE), self.home.path(SCRATCH));
        if !path.try_exists()? {
            if !self.home.path(KEY).try_exists()? {
                files::write(&self.home.path(KEY), &rand::random::<[u8; 32]>(), &scratch)
                    .with_context(|| format!("cannot write to {}", self.home.folder.display()))?;
            }
            self.remove_database()?;
            Database::create(&path, &scratch)?;
        }
        Ok(Arc::new(Database::open_to_write(&path, self.lock.clone())?))
    }

    /// Sends other commands to this process, until this is dropped or [`Self::withdraw`] is called.
    pub fn announce(&mut self, address: &ServerAddress) -> Result<()> {
        let mut file = NamedTempFile::new_in(self.home.path(SCRATCH))?;
        file.write_all(&serde_json::to_vec(address)?)?;
        file.as_file().lock()?;
        self.announcement = Some(file.persist(self.home.path(SERVER))?);
        Ok(())
    }

    /// Other commands now wait for the home instead.
    pub fn withdraw(&mut self) {
        if self.announcement.take().is_some() {
            // One that stays is unlocked, and so ignored.
            let _ = fs::remove_file(self.home.path(SERVER));
        }
    }

    /// Deletes all that is stored. The database must not be open.
    pub fn reset(&self) -> Result<()> {
        self.remove_database()?;
        if_present(fs::remove_dir_all(self.home.path(BLOBS)))?;
        if_present(fs::remove_file(self.home.path(KEY)))?;
        Ok(())
    }

    /// Replaces all that is stored with a backup. The database must not be open.
    pub fn restore(&self, backup: &Home) -> Result<()> {
        let folder = backup.folder.display();
        let database =
            backup.read()?.with_context(|| format!("{folder} is not a backup: it has no {DATABASE}"))?;
        ensure!(
            !backup.folder.canonicalize()?.starts_with(self.home.folder.canonicalize()?),
            "{folder} is the home itself, or inside it"
        );
        database.check()?;

        // Nothing is deleted until the whole copy is on this disk.
        let scratch = self.home.path(SCRATCH);
        database.copy_to(&scratch.join(DATABASE), &scratch)?;
        files::write(&scratch.join(KEY), &backup.key()?, &scratch)?;
        copy(&backup.path(BLOBS), &scratch.join(BLOBS)).context("cannot copy the backup's files")?;
        self.reset()?;
        for name in [BLOBS, KEY, DATABASE] {
            fs::rename(scratch.join(name), self.home.path(name))?;
        }
        Ok(files::sync_entry(&self.home.path(DATABASE))?)
    }

    /// SQLite would replay a log that was left behind into the next database of that name.
    fn remove_database(&self) -> io::Result<()> {
        ["", "-wal", "-shm"].into_iter().try_for_each(|suffix| {
            if_present(fs::remove_file(self.home.path(&format!("{DATABASE}{suffix}")))).map(drop)
        })
    }
}

fn acquired(attempt: Result<(), TryLockError>) -> Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error).context("cannot lock the home"),
    }
}

/// Copies a folder durably, leaving out whatever is deleted meanwhile.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    files::create_folder(to)?;
    for entry in if_present(fs::read_dir(from))?.into_iter().flatten() {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy(&entry.path(), &target)?;
        } else if if_present(fs::copy(entry.path(), &target))?.is_some() {
            File::open(&target)?.sync_all()?;
        }
    }
    File::open(to)?.sync_all()
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use leeward_engine::ports::{Blobs, Condition, Item, Key, Write, Written};

    use super::*;
    use crate::Table;

    #[tokio::test]
    async fn others_wait_for_a_brief_owner_and_are_sent_to_a_server() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(&folder.path().join("home")).unwrap();
        let mut ownership = home.own().await.unwrap();
        assert_eq!(home.folder().metadata().unwrap().permissions().mode() & 0o777, 0o700);
        assert!(home.access().now_or_never().is_none());

        let address = ServerAddress { url: "http://127.0.0.1:1".into(), process_id: 7, token: "t".into() };
        ownership.announce(&address).unwrap();
        let refusal = home.own().await.err().unwrap().to_string();
        assert!(refusal.contains("process 7, at http://127.0.0.1:1"), "{refusal}");

        drop(ownership);
        assert!(home.server().unwrap().is_none());
        assert!(matches!(home.access().await.unwrap(), Access::Owned(_)));
    }

    #[tokio::test]
    async fn a_folder_with_anothers_files_under_our_names_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir_all(folder.path().join("scratch/notes")).unwrap();
        let refusal = Home::at(folder.path()).unwrap().own().await.err().unwrap();
        assert!(format!("{refusal:#}").contains("'scratch' that is not Leeward's"));
        assert!(folder.path().join("scratch/notes").exists());
    }

    #[tokio::test]
    async fn a_backup_of_an_open_home_restores_items_blobs_and_key() {
        let folder = tempfile::tempdir().unwrap();
        let [home, backup, other] =
            ["home", "backup", "other"].map(|name| Home::at(&folder.path().join(name)).unwrap());
        let database = home.own().await.unwrap().open().unwrap();
        let item = Item { key: Key::new("partition", "sort"), stamp: 1, value: "value".into() };
        let written = database.store(Table::State).write(Write::Put(item.clone(), Condition::Absent)).await;
        assert_eq!(written.unwrap(), Written::Done);
        home.blobs().put("a/b", "blob".into()).await.unwrap();

        home.back_up(backup.folder()).unwrap();
        assert!(home.back_up(backup.folder()).unwrap_err().to_string().contains("already exists"));

        let ownership = other.own().await.unwrap();
        drop(ownership.open().unwrap());
        other.blobs().put("old", "blob".into()).await.unwrap();
        ownership.restore(&backup).unwrap();
        assert_eq!(ownership.open().unwrap().store(Table::State).get(&item.key).await.unwrap(), Some(item));
        assert_eq!(other.blobs().get("a/b").await.unwrap().unwrap(), "blob");
        assert!(!other.blobs().exists("old").await.unwrap());
        assert_eq!(other.key().unwrap(), home.key().unwrap());
    }
}
