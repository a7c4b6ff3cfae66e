//! Sorting the files under a path into runs. The ranks, processes and passes of one run are read
//! together, and two runs never are.

mod formats;
mod grouping;
mod lifetimes;
mod naming;
mod search;

pub use formats::Format;
pub use grouping::{Run, group, may_be_one};
pub use naming::{Choice, names};
pub use search::{Source, named, under};
