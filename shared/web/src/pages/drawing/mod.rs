//! Geometry for the SVG that templates write. Nothing here knows of DAGs.

pub mod chart;
pub mod diagram;
mod layers;
