//! The CSV files: rocprofv3's columns in its order, then ours.

mod agent_info;
mod dispatches;
mod table;

pub use agent_info::agent_info;
pub use dispatches::DispatchFile;
