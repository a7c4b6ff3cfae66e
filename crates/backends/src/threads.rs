//! Threads that never take a signal, since signals are the application's.

use std::io;
use std::thread::{self, JoinHandle};

use nix::sys::signal::{SigSet, SigmaskHow};

use crate::contained;

/// Runs `work` with all signals blocked. The threads that it starts keep them so.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK);
    let outcome = work();
    let _ = mask.and_then(|mask| mask.thread_set_mask());
    outcome
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let builder = thread::Builder::new().name("rocprof-rs".into());
    without_signals(|| builder.spawn(|| contained(work).unwrap_or(())))
}
