//! The merge: from the shards of a launch to its output files.
//!
//! It streams. Memory follows the number of distinct kernels and agents, never of dispatches.
#![forbid(unsafe_code)]

mod agents;
mod clocks;
mod csv;
mod files;
mod join;
mod kernels;
mod launch;
mod merge;
mod metrics;
mod numbers;
mod plausibility;
mod problems;
mod recording;
pub mod roster;
mod row;
mod run_json;
mod staging;
mod stream;
mod totals;
mod unfinished;

pub use agents::AgentIndex;
pub use codeobj::{NameStyle, abbreviate};
pub use files::{Name, Output};
pub use kernels::Kernel;
pub use launch::Launch;
pub use merge::{Merged, Options, merge};
pub use metrics::Value;
pub use problems::Problems;
pub use recording::{Member, Recording};
pub use staging::{MERGES, Staging};
pub use totals::{KernelTotal, Totals};
