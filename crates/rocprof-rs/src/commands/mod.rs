//! One module for each subcommand, and `profile` for a command line that names none.

pub mod control;
pub mod diff;
pub mod doctor;
pub mod kernels;
pub mod list_agents;
pub mod list_counters;
pub mod manuals;
pub mod merge;
pub mod profile;
pub mod report;
