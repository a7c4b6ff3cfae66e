//! The process that we live in: its state, our threads in it, its forks and its end.

pub mod backoff;
pub mod ending;
pub mod fork_safe_mutex;
pub mod panics;
pub mod progress;
pub mod readable;
pub mod state;
mod thread_exit;
pub mod threads;
