//! Variables and Connections, encrypted in the store.

mod connection;
pub mod masking;

pub use connection::{Connection, ConnectionError};
