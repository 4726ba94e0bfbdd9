//! Temporary folders that other users of the machine cannot read.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::task::spawn_blocking;

/// Begins the name of the folder that a command runs in. While empty, it can precede or outlast its task by a moment.
pub const OF_A_COMMAND: &str = "leeward-command-";
const MOMENT: Duration = Duration::from_millis(100);

pub fn folder(prefix: &str) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(prefix).permissions(Permissions::from_mode(0o700)).tempdir()
}

pub fn is_empty(folder: &Path) -> io::Result<bool> {
    Ok(folder.read_dir()?.next().is_none())
}

/// Making or removing even an empty folder can wait on the disk. Between two short commands that is a tenth of
/// the time, so it is done while a command runs. No folder serves twice.
#[derive(Default)]
struct Shelf {
    fresh: Vec<TempDir>,
    used: Vec<TempDir>,
}

/// A timer owns the shelf, so its folders go after a moment, or when the program ends.
fn shelf() -> Arc<Mutex<Shelf>> {
    static CURRENT: Mutex<Weak<Mutex<Shelf>>> = Mutex::new(Weak::new());
    let mut current = CURRENT.lock();
    current.upgrade().unwrap_or_else(|| {
        let shelf = Arc::default();
        *current = Arc::downgrade(&shelf);
        let owner = shelf.clone();
        tokio::spawn(async move {
            tokio::time::sleep(MOMENT).await;
            spawn_blocking(move || drop(owner));
        });
        shelf
    })
}

pub(crate) fn for_a_command() -> io::Result<TempDir> {
    let fresh = shelf().lock().fresh.pop();
    // A command may have cleaned out the temporary folder.
    fresh.filter(|fresh| fresh.path().is_dir()).map_or_else(|| folder(OF_A_COMMAND), Ok)
}

/// Call it once a command has started.
pub(crate) fn prepare_for_the_next() {
    let shelf = shelf();
    spawn_blocking(move || {
        let fresh = folder(OF_A_COMMAND);
        let used = {
            let mut shelf = shelf.lock();
            shelf.fresh.extend(fresh);
            std::mem::take(&mut shelf.used)
        };
        drop(used);
    });
}

pub(crate) async fn discard(folder: TempDir) {
    if is_empty(folder.path()).unwrap_or(false) {
        shelf().lock().used.push(folder);
    } else {
        let _ = spawn_blocking(move || drop(folder)).await;
    }
}
