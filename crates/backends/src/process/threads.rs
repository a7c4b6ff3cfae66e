//! The calling thread's identity, and threads of ours, which never take the application's signals.

use std::cell::Cell;
use std::ffi::c_void;
use std::io;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use shard::BlockedSignals;

use crate::process::panics::contained;

/// The pause before work that has panicked is begun again.
const RETRY_PAUSE: Duration = Duration::from_millis(1);
const TIMER_SLACK_NANOSECONDS: u64 = 1000;

thread_local! {
    static THREAD_ID: Cell<u32> = const { Cell::new(0) };
    static IS_RUNTIME_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// The kernel's id of the calling thread. Only a thread's first call asks the kernel.
#[inline]
pub fn thread_id() -> u32 {
    if THREAD_ID.get() == 0 {
        THREAD_ID.set(nix::unistd::gettid().as_raw() as u32);
    }
    THREAD_ID.get()
}

/// For a forked child, whose one thread has a new id.
pub(super) fn forget_thread_id() {
    THREAD_ID.set(0);
}

/// To be run on ROCr's event thread.
pub extern "C" fn mark_runtime_thread(_: *mut c_void) {
    IS_RUNTIME_THREAD.set(true);
}

/// Whether the caller is ROCr's event thread, which must never be held up.
pub fn on_runtime_thread() -> bool {
    IS_RUNTIME_THREAD.get()
}

/// Has the kernel end the calling thread's sleeps on time.
pub fn sleep_precisely() {
    // If a sandbox refuses, sleeps are only some 50 us longer.
    let _ = nix::sys::prctl::set_timerslack(TIMER_SLACK_NANOSECONDS);
}

/// Runs `work` with all signals blocked. Threads that it starts inherit that.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let _blocked = BlockedSignals::new();
    work()
}

/// Starts a thread of ours.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let builder = thread::Builder::new().name("rocprof-rs".into());
    without_signals(|| builder.spawn(|| contained(work).unwrap_or(())))
}

/// Starts a thread for work that the application waits for. After a panic the work is begun again.
pub fn spawn_until_done(work: impl Fn() + Send + 'static) -> io::Result<JoinHandle<()>> {
    spawn(move || {
        while contained(&work).is_none() {
            thread::park_timeout(RETRY_PAUSE);
        }
    })
}
