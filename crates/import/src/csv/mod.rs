//! CSV files as their tools wrote them, or as people saved them again.

mod columns;
mod dispatches;
mod flaws;
mod header;
mod numbers;
mod sheet;
mod side_tables;
mod spans;
mod statistics;
mod stream;
mod traces;

pub use statistics::{is_renamed_statistics, read_statistics};
pub use traces::{dispatch_files_of_run, read_traces};
