//! The clock of all records, which GPU timestamps are converted to.

use nix::time::{ClockId, clock_gettime};

use crate::records::Timestamp;

fn nanoseconds(clock: ClockId) -> u64 {
    clock_gettime(clock).map_or(0, |time| {
        time.tv_sec() as u64 * 1_000_000_000 + time.tv_nsec() as u64
    })
}

#[inline]
pub fn now() -> Timestamp {
    Timestamp(nanoseconds(ClockId::CLOCK_BOOTTIME))
}

/// One moment on that clock and the wall clock: the tightest of a few tries, in case one is
/// preempted.
pub fn both() -> (Timestamp, u64) {
    let read = |_| {
        [
            ClockId::CLOCK_BOOTTIME,
            ClockId::CLOCK_REALTIME,
            ClockId::CLOCK_BOOTTIME,
        ]
        .map(nanoseconds)
    };
    let [before, wall, after] = (0..3)
        .map(read)
        .min_by_key(|[before, _, after]| after - before)
        .unwrap_or_default();
    (Timestamp(before.midpoint(after)), wall)
}
