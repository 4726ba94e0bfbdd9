//! Drives the state machines through the ports. It knows neither SQLite nor AWS.

pub mod ports;
pub mod runner;
pub mod vault;
