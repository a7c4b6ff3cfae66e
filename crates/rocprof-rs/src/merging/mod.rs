//! Merging launches into files, and saying how that went.

mod counted_run;
pub mod counter_table;
pub mod hint;
pub mod host_table;
mod kernel_table;
pub mod merge;
pub mod select;
pub mod summary;
mod trace_tables;
