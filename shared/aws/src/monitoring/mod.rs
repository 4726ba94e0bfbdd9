//! What a stack tells CloudWatch and EventBridge.

pub mod metrics;
