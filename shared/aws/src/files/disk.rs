//! A folder that stands for `/tmp`, and that nothing but this worker and its tasks writes to.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, FileType, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use leeward_core::ids::RunKey;
use leeward_engine::ports::Blobs;
use leeward_native::scratch;

use super::pack::{Packer, Unpacker};
use super::{Change, Changes};
use crate::archive;

// Hidden, so that `rm -rf /tmp/*` in a task spares them.
const PRIVATE: &str = ".leeward";
const PROJECT: &str = ".leeward-project";

pub struct Disk {
    root: PathBuf,
    /// Entries of the root that are not the tasks': our own, and those that a Lambda extension had made.
    ignored: BTreeSet<OsString>,
    /// What was there when we last looked.
    listing: BTreeMap<PathBuf, Fingerprint>,
    /// How that differs from a fresh disk. `None` for a change that was not saved.
    shown: BTreeMap<PathBuf, Option<Change>>,
}

#[derive(Clone, Copy, PartialEq)]
struct Fingerprint {
    kind: FileType,
    bytes: u64,
    identity: [i64; 5],
}

impl From<Metadata> for Fingerprint {
    fn from(found: Metadata) -> Self {
        let kind = found.file_type();
        // A folder's times and size change with its entries, which are compared one by one.
        if kind.is_dir() {
            return Self { kind, bytes: 0, identity: [0; 5] };
        }
        let identity =
            [found.ino() as i64, found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()];
        Self { kind, bytes: found.len(), identity }
    }
}

impl Disk {
    /// Takes charge of `root`. Whatever appears in it from now on may be deleted.
    pub fn take(root: &Path) -> Result<Self> {
        let mut disk = Self {
            root: root.canonicalize()?,
            ignored: BTreeSet::from([PRIVATE.into()]),
            listing: BTreeMap::new(),
            shown: BTreeMap::new(),
        };
        // After a crash, Lambda keeps the disk, and what is on it is some run's.
        let is_restart = disk.private().exists();
        for entry in fs::read_dir(root)? {
            let entry = entry?;
            if is_restart {
                remove(&entry.path())?;
            } else {
                disk.ignored.insert(entry.file_name());
            }
        }
        fs::create_dir(disk.private())?;
        Ok(disk)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A folder that does not follow runs.
    pub fn private(&self) -> PathBuf {
        self.root.join(PRIVATE)
    }

    /// The same on every worker and for every deploy, so that an absolute path in an XCom stays good.
    pub fn project(&self) -> PathBuf {
        self.root.join(PROJECT)
    }

    /// Where `path` is on a disk that no task has touched.
    fn original(&self, path: &Path) -> PathBuf {
        self.private().join("original").join(path)
    }

    /// Puts another project on a disk that has been cleared.
    pub fn install_project(&mut self, code: &[u8]) -> Result<()> {
        for folder in [self.original(PROJECT.as_ref()), self.project()] {
            archive::unpack(code, &folder)?;
        }
        self.listing = self.list()?;
        Ok(())
    }

    fn ignores(&self, name: &OsStr) -> bool {
        let is_unused = name.as_encoded_bytes().starts_with(scratch::OF_A_COMMAND.as_bytes())
            && scratch::is_empty(&self.root.join(name)).unwrap_or(true);
        is_unused || self.ignored.contains(name)
    }

    fn list(&self) -> io::Result<BTreeMap<PathBuf, Fingerprint>> {
        let (mut listing, mut folders) = (BTreeMap::new(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(self.root.join(&folder))? {
                let entry = entry?;
                if folder.as_os_str().is_empty() && self.ignores(&entry.file_name()) {
                    continue;
                }
                let (path, found) = (folder.join(entry.file_name()), entry.metadata()?);
                if found.is_dir() {
                    // A folder that a task has locked could never be cleaned up, and would fail every later task.
                    if found.mode() & 0o700 != 0o700 {
                        fs::set_permissions(entry.path(), Permissions::from_mode(found.mode() | 0o700))?;
                    }
                    folders.push(path.clone());
                }
                listing.insert(path, found.into());
            }
        }
        Ok(listing)
    }

    /// The paths that were made, changed or deleted since we last looked.
    pub(super) fn notice_changes(&mut self) -> Result<BTreeSet<PathBuf>> {
        let now = self.list().with_context(|| format!("cannot list the files in {}", self.root.display()))?;
        let touched = differing(&now, &self.listing, |one, other| one == other);
        self.listing = now;
        self.shown.extend(touched.iter().map(|path| (path.clone(), None)));
        Ok(touched)
    }

    pub(super) fn bytes_of(&self, paths: &BTreeSet<PathBuf>) -> u64 {
        paths.iter().filter_map(|path| self.listing.get(path)).map(|found| found.bytes).sum()
    }

    pub(super) async fn save(
        &mut self,
        paths: BTreeSet<PathBuf>,
        run: &RunKey,
        blobs: &dyn Blobs,
    ) -> Result<Changes> {
        let (mut changes, mut packer) = (Changes::new(), Packer::new(run, blobs));
        for path in paths {
            let place = self.root.join(&path);
            let change = match self.listing.get(&path).map(|found| found.kind) {
                None => Change::Deleted,
                Some(kind) if kind.is_dir() => Change::Folder,
                Some(kind) if kind.is_symlink() => Change::Link(fs::read_link(&place)?),
                Some(kind) if kind.is_file() => Change::File(
                    packer.add(&place).await.with_context(|| format!("cannot save {}", place.display()))?,
                ),
                // A socket or a pipe means nothing on another worker.
                Some(_) => continue,
            };
            changes.insert(path, change);
        }
        packer.flush().await?;
        self.shown.extend(changes.iter().map(|(path, change)| (path.clone(), Some(change.clone()))));
        Ok(changes)
    }

    /// Adds the folders that are now shown, as far as `wanted` says nothing against them.
    pub(super) fn keep_folders(&self, wanted: &mut Changes) {
        for path in
            self.shown.keys().filter(|path| self.listing.get(*path).is_some_and(|found| found.kind.is_dir()))
        {
            if path.ancestors().all(|part| wanted.get(part).is_none_or(|change| *change == Change::Folder)) {
                wanted.insert(path.clone(), Change::Folder);
            }
        }
    }

    /// Makes the disk a fresh one with these changes, touching only what differs.
    pub(super) async fn show(&mut self, wanted: Changes, blobs: &dyn Blobs) -> Result<()> {
        let stale = differing(&self.shown, &wanted, |shown, wanted| shown.as_ref() == Some(wanted));
        if stale.is_empty() {
            return Ok(());
        }
        // Should this fail half way, the next call sees to these paths again.
        self.shown.extend(stale.iter().map(|path| (path.clone(), None)));

        // Only what was listed is removed, so a link is never followed out of the root.
        for path in stale.iter().rev() {
            let stays_folder = wanted
                .get(path)
                .map_or_else(|| is_folder(&self.original(path)), |change| *change == Change::Folder);
            if self.listing.get(path).is_some_and(|found| !(found.kind.is_dir() && stays_folder)) {
                remove(&self.root.join(path))?;
            }
        }
        let mut files = Vec::new();
        for path in &stale {
            let place = self.root.join(path);
            match wanted.get(path) {
                None => copy(&self.original(path), &place)?,
                Some(Change::Deleted) => {}
                Some(Change::Folder) => fs::create_dir_all(place)?,
                Some(Change::Link(target)) => symlink(target, with_parent(&place)?)?,
                Some(Change::File(file)) => files.push((file, place)),
            }
        }
        files.sort();
        let mut unpacker = Unpacker::new(blobs);
        for (file, place) in files {
            let restored = unpacker.restore(file, with_parent(&place)?).await;
            restored.with_context(|| format!("cannot restore {}", place.display()))?;
        }

        self.listing = self.list()?;
        self.shown = wanted.into_iter().map(|(path, change)| (path, Some(change))).collect();
        // Parents that were made along the way must not outlive the run either.
        for parent in stale.iter().flat_map(|path| path.ancestors().skip(1)) {
            if self.listing.contains_key(parent) && !is_folder(&self.original(parent)) {
                self.shown.entry(parent.to_owned()).or_insert(Some(Change::Folder));
            }
        }
        Ok(())
    }
}

fn differing<A, B>(
    one: &BTreeMap<PathBuf, A>,
    other: &BTreeMap<PathBuf, B>,
    is_same: impl Fn(&A, &B) -> bool,
) -> BTreeSet<PathBuf> {
    let changed =
        one.iter().filter(|(path, value)| !other.get(*path).is_some_and(|other| is_same(value, other)));
    changed
        .map(|(path, _)| path)
        .chain(other.keys().filter(|path| !one.contains_key(*path)))
        .cloned()
        .collect()
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

fn with_parent(path: &Path) -> io::Result<&Path> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(path)
}

fn remove(path: &Path) -> Result<()> {
    let removed = if is_folder(path) { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}

/// Copies one entry, if there is one, and not what a folder holds.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let Ok(found) = from.symlink_metadata() else { return Ok(()) };
    if found.is_dir() {
        fs::create_dir_all(to)
    } else if found.is_symlink() {
        symlink(fs::read_link(from)?, to)
    } else {
        fs::copy(from, to)?;
        File::open(to)?.set_modified(found.modified()?)
    }
}
