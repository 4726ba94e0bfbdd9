//! The DAG model, timetables and state machines. Nothing here does I/O, reads a clock or is random.

pub mod ids;
pub mod json;
pub mod limits;
pub mod model;
pub mod schedule;
pub mod state;
pub mod summary;
pub mod time;
pub mod turn;
