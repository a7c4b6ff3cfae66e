//! From the options of a run to its plan: passes, counters and output names.

pub mod counting;
pub mod job;
pub mod launches;
pub mod naming;
pub mod placeholders;
