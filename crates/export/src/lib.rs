//! The merge: from the shards of a launch to its output files.
//!
//! It streams. Memory follows the number of distinct kernels and agents, never of dispatches.
#![forbid(unsafe_code)]

mod agents;
mod clocks;
mod csv;
mod files;
mod kernels;
mod launch;
mod merge;
mod names;
mod problems;
mod recording;
pub mod roster;
mod row;
mod run_json;
mod staging;
mod totals;

pub use agents::AgentIndex;
pub use files::{Name, Output};
pub use kernels::Kernel;
pub use launch::Launch;
pub use merge::{Merged, Options, merge};
pub use names::{NameStyle, abbreviate};
pub use problems::Problems;
pub use recording::{Member, Recording};
pub use staging::{MERGES, Staging};
pub use totals::{KernelTotal, Totals};
