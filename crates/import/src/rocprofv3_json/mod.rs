//! rocprofv3's `results.json`, and ours of the same layout.
//!
//! A file is read twice, first for its tables and then for the records that refer to them, since
//! they may come in either order.

mod records;
mod sending;
mod tables;

pub use sending::read;
pub use tables::{PROCESSES_KEY, first_metadata};
