//! The DAG model, timetables and state machines. Nothing here does I/O, reads a clock or is random.

pub mod dag;
pub mod ids;
pub mod json;
pub mod limits;
mod lineage;
pub mod machine;
pub mod model;
pub mod pool;
pub mod run;
pub mod schedule;
pub mod state;
pub mod summary;
pub mod time;
pub mod turn;
