//! Leeward on AWS. This is the only crate that links the AWS SDK.

pub mod archive;
pub mod files;
pub mod monitoring;
pub mod ports;
pub mod request;
pub mod sdk;
mod stack;
mod versioned;

pub use stack::Stack;
