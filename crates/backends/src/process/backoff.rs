//! How a polling thread passes its time: it spins, then sleeps ever longer, and at last parks.

use std::thread;
use std::time::{Duration, Instant};

use crate::process::threads::sleep_precisely;

/// While others wait for the poller, it spins this long after its last work.
const SPIN: Duration = Duration::from_micros(200);
pub const SHORTEST_SLEEP_IF_AWAITED: Duration = Duration::from_micros(100);
/// While nothing waits for the poller, each wake-up may only take a core from the application.
const SHORTEST_SLEEP: Duration = Duration::from_micros(400);
pub const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// After this long with nothing in flight the poller parks, which costs its waker a system call.
const IDLE: Duration = Duration::from_millis(100);

/// A yield that takes this long gave another thread a whole time slice.
const LOST_SLICE: Duration = Duration::from_micros(300);
/// How long the core then counts as shared with a spinning application.
const CROWDED: Duration = Duration::from_millis(200);
/// What takes the place of a yield on a shared core.
const NAP: Duration = Duration::from_micros(10);

#[derive(Debug, PartialEq)]
enum Pause {
    Spin,
    Sleep(Duration),
    Park,
}

/// `quiet` is the time since the last work.
fn choose_pause(quiet: Duration, is_awaited: bool, is_busy: bool) -> Pause {
    let shortest = match is_awaited {
        true if quiet < SPIN => return Pause::Spin,
        true => SHORTEST_SLEEP_IF_AWAITED,
        false => SHORTEST_SLEEP,
    };
    match is_busy || quiet < IDLE {
        true => Pause::Sleep((quiet / 8).clamp(shortest, LONGEST_SLEEP)),
        false => Pause::Park,
    }
}

pub struct PollBackoff {
    last_work: Instant,
    crowded_until: Instant,
}

impl PollBackoff {
    pub fn for_this_thread() -> Self {
        sleep_precisely();
        Self {
            last_work: Instant::now(),
            crowded_until: Instant::now(),
        }
    }

    pub fn note_work(&mut self) {
        self.last_work = Instant::now();
    }

    /// Lets time pass between two polls.
    ///
    /// The poller `is_awaited` if work waits for it, and `is_busy` if anything is in flight.
    pub fn pause(&mut self, is_awaited: bool, is_busy: bool) {
        match choose_pause(self.last_work.elapsed(), is_awaited, is_busy) {
            Pause::Spin => self.spin(),
            Pause::Sleep(length) => thread::sleep(length),
            Pause::Park => {
                thread::park();
                self.note_work();
            }
        }
    }

    /// On a shared core, a thread that slept gets the core back at once, and one that yielded does
    /// not.
    fn spin(&mut self) {
        let began = Instant::now();
        if began < self.crowded_until {
            return thread::sleep(NAP);
        }
        thread::yield_now();
        if began.elapsed() > LOST_SLICE {
            self.crowded_until = Instant::now() + CROWDED;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(microseconds: u64, is_awaited: bool, is_busy: bool) -> Pause {
        choose_pause(Duration::from_micros(microseconds), is_awaited, is_busy)
    }

    fn sleep(microseconds: u64) -> Pause {
        Pause::Sleep(Duration::from_micros(microseconds))
    }

    #[test]
    fn only_a_poller_that_is_awaited_spins() {
        assert_eq!(after(50, true, true), Pause::Spin);
        assert_eq!(after(300, true, true), sleep(100));
        assert_eq!(after(50, false, true), sleep(400));
    }

    #[test]
    fn sleeps_grow_to_a_millisecond_and_a_poller_with_work_in_flight_never_parks() {
        assert_eq!(after(4000, false, true), sleep(500));
        assert_eq!(after(60_000_000, false, true), sleep(1000));
        assert_eq!(after(99_000, false, false), sleep(1000));
        assert_eq!(after(100_000, false, false), Pause::Park);
    }
}
