//! Files and folders that are private to their user, and survive a power cut.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use tempfile::NamedTempFile;

pub fn create_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    if let Some(parent) = folder.parent() {
        create_folder(parent)?;
    }
    DirBuilder::new().mode(0o700).recursive(true).create(folder)?;
    sync_entry(folder)
}

/// Puts `bytes` at `path`, whole or not at all. `scratch` is a folder on the same file system.
pub fn write(path: &Path, bytes: &[u8], scratch: &Path) -> io::Result<File> {
    let mut file = NamedTempFile::new_in(scratch)?;
    file.write_all(bytes)?;
    persist(file, path)
}

pub fn persist(file: NamedTempFile, path: &Path) -> io::Result<File> {
    file.as_file().sync_all()?;
    let file = file.persist(path)?;
    sync_entry(path)?;
    Ok(file)
}

/// A new name is durable only once the folder that lists it is.
pub fn sync_entry(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}

/// Turns "not found" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
