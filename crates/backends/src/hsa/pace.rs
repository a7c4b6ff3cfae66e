//! Polling often, without starving on a core that a spinning application shares.

use std::thread;
use std::time::{Duration, Instant};

/// A yield that takes this long gave another thread a whole time slice.
const LOST_TURN: Duration = Duration::from_micros(300);
/// How long the core then counts as shared.
const CROWDED: Duration = Duration::from_millis(200);
const NAP: Duration = Duration::from_micros(10);
const TIMER_SLACK_NANOSECONDS: u64 = 1000;

pub struct Pace {
    crowded_until: Instant,
}

impl Pace {
    /// Makes the calling thread's short sleeps short.
    pub fn of_this_thread() -> Self {
        let _ = nix::sys::prctl::set_timerslack(TIMER_SLACK_NANOSECONDS);
        Self {
            crowded_until: Instant::now(),
        }
    }

    /// Lets a moment pass. A thread that slept gets its core back at once; one that yielded does not.
    pub fn pause(&mut self) {
        let began = Instant::now();
        if began < self.crowded_until {
            return thread::sleep(NAP);
        }
        thread::yield_now();
        if began.elapsed() > LOST_TURN {
            self.crowded_until = Instant::now() + CROWDED;
        }
    }
}
