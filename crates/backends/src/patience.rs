//! Waiting for dispatches to end, but not for one that never will. Safe in a signal handler.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_micros(50);
/// Limits on a wait: without progress, the same after an earlier wait ran out, and in all.
const WITHOUT_PROGRESS: Duration = Duration::from_secs(1);
const ONCE_STALLED: Duration = Duration::from_millis(10);
const IN_ALL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Patience {
    progress: AtomicU64,
    /// One more than the progress at which a wait last ran out.
    stalled_at: AtomicU64,
}

impl Patience {
    pub const fn new() -> Self {
        Self {
            progress: AtomicU64::new(0),
            stalled_at: AtomicU64::new(0),
        }
    }

    /// Notes that a dispatch has ended.
    pub fn renew(&self) {
        self.progress.fetch_add(1, Relaxed);
    }

    /// Waits for `done` as long as dispatches keep ending. A stall is waited out only once.
    pub fn wait_until(&self, done: impl Fn() -> bool) {
        let progress = || self.progress.load(Relaxed) + 1;
        let began = Instant::now();
        let (mut seen, mut since) = (progress(), began);
        while !done() && began.elapsed() < IN_ALL {
            let stalled_before = self.stalled_at.load(Relaxed) == seen;
            if since.elapsed()
                > if stalled_before {
                    ONCE_STALLED
                } else {
                    WITHOUT_PROGRESS
                }
            {
                return self.stalled_at.store(seen, Relaxed);
            }
            thread::sleep(POLL);
            if progress() != seen {
                (seen, since) = (progress(), Instant::now());
            }
        }
    }
}
