//! The CSV files: rocprofv3's columns in its order, then ours.

mod agent_info;
mod dispatches;
mod events;
mod kernels;
mod samples;
mod stats;
mod table;
mod threads;

pub use agent_info::agent_info;
pub use dispatches::DispatchFile;
pub use events::EventFiles;
pub use kernels::KernelFile;
pub use samples::SampleFile;
pub use stats::COLUMNS as STATS_COLUMNS;
pub use stats::stats;
pub use table::{Cell, Lines};
pub use threads::ThreadFile;
