//! Which HIP stream a thread is launching on, and each stream's number.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use rocm::hip::{PER_THREAD_STREAM, UNNAMED_STREAM};
use shard::StreamId;

use crate::lock;
use crate::rocr::origins;

/// Stands for the stream of a call whose arguments are not known.
const UNKNOWN: u64 = u64::MAX;

static IDS: Mutex<Ids> = Mutex::new(Ids {
    by_handle: BTreeMap::new(),
    created: 0,
});
/// Changes whenever a handle is given to a new stream.
pub static GENERATION: AtomicU64 = AtomicU64::new(0);

struct Ids {
    by_handle: BTreeMap<u64, StreamId>,
    created: u32,
}

thread_local! {
    /// The stream of the HIP call that this thread is in, or 0.
    static CURRENT: Cell<u64> = const { Cell::new(0) };
}

/// The handle of the stream that this thread is launching on.
#[inline]
pub fn current() -> Option<u64> {
    match CURRENT.get() {
        UNKNOWN => {
            super::notice_unknown_function();
            None
        }
        UNNAMED_STREAM => {
            super::notice_unnamed_stream();
            None
        }
        handle => (!super::UNKNOWN.load(Ordering::Relaxed)).then_some(handle),
    }
}

/// While this lives, the thread is in a call on a stream. It holds the stream of the call around that one.
pub struct Entered(u64);

impl Entered {
    #[inline]
    pub fn new(handle: u64) -> Self {
        // One handle stands for a stream in each thread. Real handles are aligned, so this is none.
        Self(CURRENT.replace(match handle {
            PER_THREAD_STREAM => (u64::from(origins::thread_id()) << 2) | PER_THREAD_STREAM,
            _ => handle,
        }))
    }

    pub fn unknown() -> Self {
        Self::new(UNKNOWN)
    }
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}

pub fn created(handle: u64) {
    lock(&IDS).add(handle);
}

/// A stream's number. One that was not seen being made gets its number now.
pub fn id(handle: u64) -> StreamId {
    if handle < PER_THREAD_STREAM {
        return StreamId(0);
    }
    let mut ids = lock(&IDS);
    ids.by_handle
        .get(&handle)
        .copied()
        .unwrap_or_else(|| ids.add(handle))
}

impl Ids {
    fn add(&mut self, handle: u64) -> StreamId {
        self.created += 1;
        if self
            .by_handle
            .insert(handle, StreamId(self.created))
            .is_some()
        {
            GENERATION.fetch_add(1, Ordering::Release);
        }
        StreamId(self.created)
    }
}
