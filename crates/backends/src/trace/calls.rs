//! The traced calls and ranges that each thread is in, and their correlation ids.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use shard::{Domain, Event, EventKind, Record, Timestamp};

use super::journal;
use crate::clock;
use crate::launch::Launch;
use crate::rocr::origins;

/// Calls nest no deeper than this in practice: a library, HIP, HSA, a callback, and those again.
const DEEPEST: usize = 8;

static LAST: AtomicU64 = AtomicU64::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

struct Thread {
    /// The innermost call or range, and the innermost HIP call.
    innermost: Cell<u64>,
    in_hip: Cell<u64>,
    /// For calls that are entered and left in separate functions.
    entered: [Cell<Option<Open>>; DEEPEST],
    depth: Cell<usize>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread { innermost: Cell::new(0), in_hip: Cell::new(0), entered: [const { Cell::new(None) }; DEEPEST], depth: Cell::new(0) }
    };
}

pub fn next_correlation() -> u64 {
    LAST.fetch_add(1, Relaxed) + 1
}

/// The innermost call or range that this thread is in, or 0.
pub fn innermost() -> u64 {
    THREAD.with(|thread| thread.innermost.get())
}

/// The same, but HIP's call in place of those that it makes.
pub fn launching() -> u64 {
    THREAD.with(|thread| {
        Some(thread.in_hip.get())
            .filter(|id| *id != 0)
            .unwrap_or(thread.innermost.get())
    })
}

/// Something that has begun.
#[derive(Clone, Copy)]
pub struct Open {
    thread: u32,
    correlation: u64,
    parent: u64,
    outer_hip: u64,
    pub start: Timestamp,
}

/// From here on, what ROCr does outside the application's HIP calls is HIP taking itself down.
pub fn note_exit() {
    IS_EXITING.store(true, Relaxed);
}

pub fn is_recording(domain: Domain) -> bool {
    let is_of_rocr = || {
        matches!(
            domain,
            Domain::HsaCore
                | Domain::HsaAmd
                | Domain::HsaImage
                | Domain::Allocation
                | Domain::Scratch
        )
    };
    if IS_EXITING.load(Relaxed) && is_of_rocr() && innermost() == 0 {
        return false;
    }
    Launch::of_any_rank().is_some_and(|launch| launch.traces(domain) && launch.window.is_open())
}

impl Open {
    /// Something that is part of the call with this id, or stands alone if that is 0.
    pub fn within(correlation: u64) -> Self {
        let correlation = if correlation == 0 {
            next_correlation()
        } else {
            correlation
        };
        Self {
            thread: origins::thread_id(),
            correlation,
            parent: innermost(),
            outer_hip: 0,
            start: clock::now(),
        }
    }

    /// A call or range, which this thread is in until [`Self::leave`].
    pub fn enter(domain: Domain) -> Self {
        let correlation = next_correlation();
        THREAD.with(|thread| {
            let outer_hip = thread.in_hip.get();
            if domain == Domain::HipRuntime {
                thread.in_hip.set(correlation);
            }
            Self {
                thread: origins::thread_id(),
                correlation,
                parent: thread.innermost.replace(correlation),
                outer_hip,
                start: clock::now(),
            }
        })
    }

    pub fn leave(self, what: EventKind<'_>) {
        self.finish(what);
        THREAD.with(|thread| {
            thread.innermost.set(self.parent);
            thread.in_hip.set(self.outer_hip);
        });
    }

    pub fn finish(self, what: EventKind<'_>) {
        self.record(self.start, clock::now(), what);
    }

    pub fn instant(self, what: EventKind<'_>) {
        self.record(self.start, self.start, what);
    }

    /// Records that a range has begun, so that it has a row even if it never ends.
    pub fn announce(self, what: EventKind<'_>) {
        journal::write(Record::Begun(self.event(self.start, self.start, what)));
    }

    pub fn record(self, start: Timestamp, end: Timestamp, what: EventKind<'_>) {
        journal::write(Record::Event(self.event(start, end, what)));
    }

    fn event(self, start: Timestamp, end: Timestamp, what: EventKind<'_>) -> Event<'_> {
        let Self {
            thread,
            correlation,
            parent,
            ..
        } = self;
        let parent_distance = if parent == 0 {
            0
        } else {
            correlation.saturating_sub(parent)
        };
        Event {
            thread,
            correlation,
            parent_distance,
            start,
            nanoseconds: end.0.saturating_sub(start.0),
            what,
        }
    }
}

/// Must be followed by [`returned`] on this thread.
pub fn entered(domain: Domain) {
    THREAD.with(|thread| {
        if let Some(place) = thread
            .entered
            .get(thread.depth.replace(thread.depth.get() + 1))
        {
            place.set(is_recording(domain).then(|| Open::enter(domain)));
        }
    });
}

pub fn returned(domain: Domain, operation: u32) {
    THREAD.with(|thread| {
        thread.depth.set(thread.depth.get().saturating_sub(1));
        if let Some(open) = thread.entered.get(thread.depth.get()).and_then(Cell::take) {
            open.leave(EventKind::Call { domain, operation });
        }
    });
}
