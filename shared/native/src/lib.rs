//! Everything that runs with no interpreter: YAML DAGs, operators written in Rust, and their templates.

pub mod cloud;
mod operators;
pub mod process;
mod turn;
mod workplace;
pub mod yaml;

pub use operators::call;
pub use turn::{handles, render, run};
pub use workplace::Workplace;
