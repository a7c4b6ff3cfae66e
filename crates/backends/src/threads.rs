//! Threads that never take a signal, since signals are the application's.

use std::io;
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use shard::BlockedSignals;

use crate::contained;

/// Between two tries of a thread's work.
const PAUSE: Duration = Duration::from_millis(1);

pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let _blocked = BlockedSignals::new();
    work()
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let builder = thread::Builder::new().name("rocprof-rs".into());
    without_signals(|| builder.spawn(|| contained(work).unwrap_or(())))
}

/// For work that the application waits for: after a panic it is begun again.
pub fn spawn_until_done(work: impl Fn() + Send + 'static) -> io::Result<JoinHandle<()>> {
    spawn(move || {
        while contained(&work).is_none() {
            thread::park_timeout(PAUSE);
        }
    })
}
