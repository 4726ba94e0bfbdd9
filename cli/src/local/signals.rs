//! Requests to stop.

use std::io;

use nix::sys::signal::Signal::SIGXFSZ;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Once this exists, Ctrl-C and SIGTERM no longer end the process.
pub struct Interrupts {
    interrupt: Signal,
    terminate: Signal,
}

impl Interrupts {
    pub fn catch() -> io::Result<Self> {
        // A write past `ulimit -f` then fails, as it would on a full disk, and does not kill us.
        drop(signal(SignalKind::from_raw(SIGXFSZ as i32))?);
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}
