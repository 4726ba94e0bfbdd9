//! Everything that runs with no interpreter: YAML DAGs, operators written in Rust, and their templates.

mod arguments;
mod catalog;
pub mod cloud;
mod operators;
pub mod process;
pub mod scratch;
mod spec;
mod suggest;
mod template;
#[cfg(test)]
mod testing;
mod times;
mod turn;
mod variables;
mod workplace;
pub mod yaml;

pub use operators::call;
pub use template::Scene;
pub use turn::{handles, render, run, scene_of};
pub use workplace::Workplace;
