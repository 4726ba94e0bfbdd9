//! Variables and Connections, encrypted in the store.

mod connection;

pub use connection::Connection;
