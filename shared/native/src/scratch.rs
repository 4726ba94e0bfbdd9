//! Temporary folders that other users of the machine cannot read.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

/// Begins the name of the folder that a command runs in. If empty, it can outlast its task by a moment.
pub const OF_A_COMMAND: &str = "leeward-command-";

pub fn folder(prefix: &str) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(prefix).permissions(Permissions::from_mode(0o700)).tempdir()
}

/// Removing even an empty folder can wait on the disk, and nobody need wait for that.
pub(crate) async fn discard(folder: TempDir) {
    let is_empty = folder.path().read_dir().is_ok_and(|mut entries| entries.next().is_none());
    let removal = tokio::task::spawn_blocking(move || drop(folder));
    if !is_empty {
        let _ = removal.await;
    }
}
