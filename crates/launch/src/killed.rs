//! The empty `.killed` file that a launcher leaves when a signal has killed its application.

use std::path::Path;

use crate::flag_files::FlagFiles;
use crate::ranks::this_host;

/// Their values are the names of signals, such as `SIGSEGV`.
const KILLED: FlagFiles = FlagFiles(".killed");

/// The application need not have had a shard.
pub fn mark_killed(launch: &Path, pid: u32, signal: &str) {
    KILLED.create(launch, &this_host(), pid, signal);
}

/// Each killed application's host, process id and signal.
pub fn killed_applications(launch: &Path) -> Vec<(String, u32, String)> {
    KILLED.list(launch)
}
