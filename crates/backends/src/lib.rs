//! Following the GPU runtime from inside a process, for the tool library and for the library of event sets.
//!
//! This lives in someone else's process. It never aborts, unwinds into C, handles a signal or prints to stdout, and it
//! does nothing until a GPU runtime starts.

pub mod attach;
mod choice;
mod counts;
mod device;
mod distortions;
pub mod ending;
pub mod forks;
mod hip;
mod hsa;
mod launch;
mod layers;
pub mod meter;
mod patience;
pub mod ranges;
mod recorder;
mod rocr;
mod sdk;
mod selection;
mod skips;
mod thread_exit;
mod threads;
mod times;
mod trace;
mod turns;
mod window;

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, PoisonError};

use shard::clock;

/// Runs our code on behalf of C. A panic ends here, and the recorder's hook has noted it.
pub fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
