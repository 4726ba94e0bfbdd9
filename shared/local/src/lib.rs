//! The ports on one machine: SQLite, files, and queues inside the process.

mod blobs;
mod database;
mod files;
mod home;
mod launcher;
mod queue;

pub use blobs::FileBlobs;
pub use database::{Database, Table};
pub use home::{Access, Home, Ownership, ServerAddress};
pub use launcher::{LocalLauncher, Worker};
pub use queue::LocalQueue;
