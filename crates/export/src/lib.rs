//! The merge: from the shards of a launch to its output files.
//!
//! It streams. Memory follows the number of distinct kernels and agents, never of dispatches.
#![forbid(unsafe_code)]

mod agents;
mod csv;
mod files;
mod kernels;
mod merge;
mod names;
mod problems;
mod recording;
mod row;
mod run_json;
mod totals;

pub use agents::AgentIndex;
pub use files::Output;
pub use kernels::Kernel;
pub use merge::{Merged, Options, merge};
pub use names::{NameStyle, abbreviate};
pub use problems::Problems;
pub use recording::{Member, Recording};
pub use totals::{KernelTotal, Totals};
