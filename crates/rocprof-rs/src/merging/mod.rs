//! Merging launches into files, and saying how that went.

pub mod counter_table;
pub mod host_table;
pub mod merge;
pub mod select;
pub mod summary;
