//! CSV files as their tools wrote them, or as people saved them again.

mod columns;
mod counter_columns;
mod dispatches;
mod header;
mod numbers;
mod pc_samples;
mod places;
mod sheet;
mod side_tables;
mod spans;
mod statistics;
mod times;
mod traces;
mod workload;

pub use pc_samples::{has_pc_samples, read_pc_samples};
pub use statistics::{is_renamed_statistics, read_statistics};
pub use traces::{dispatch_files_of_run, has_dispatches, is_of_older_tool, lifetime, read_traces};
pub use workload::workload_files;
