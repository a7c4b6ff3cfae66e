//! The merge: from the shards of a launch to its output files.
//!
//! It streams. Memory follows the number of distinct kernels and agents, never of dispatches.
#![forbid(unsafe_code)]

mod agents;
mod alignment;
mod batches;
mod clocks;
mod cores;
mod csv;
mod files;
mod filters;
pub mod formulas;
mod groups;
pub mod host;
mod intervals;
mod join;
mod json;
mod kernels;
mod killed;
mod means;
mod merge;
mod metrics;
pub mod numbers;
mod perfetto;
mod plausibility;
mod problems;
mod published;
mod ranks;
mod recording;
mod rocpd;
mod row;
mod run_json;
mod staging;
mod stats;
mod stream;
mod summary_tables;
mod totals;
mod unclosed;
mod unfinished;

pub use agents::AgentIndex;
pub use codeobj::{NameStyle, abbreviate};
pub use csv::{Cell, Lines, STATS_COLUMNS};
pub use files::Kind;
pub use groups::Group;
pub use intervals::{IntervalTotals, Sampled, Spread};
pub use kernels::Kernel;
pub use launch::is_one_of_numbered_names;
pub use means::{LaunchShape, Means, WITHHELD as WITHHELD_MEANS};
pub use merge::{Format, Merged, Options, OtherFiles, merge, read};
pub use metrics::Value;
pub use problems::Problems;
pub use published::Published;
pub use recording::{Member, Recording};
pub use rocpd::import::Imported;
pub use row::{Exporter, Row, Scope, Traced};
pub use staging::{MERGES, Staging};
pub use stats::{Stat, Stats};
pub use summary_tables::SummaryTables;
pub use totals::{KernelTotal, Totals};
