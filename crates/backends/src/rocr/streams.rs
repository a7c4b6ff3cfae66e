//! Which HIP stream a thread is launching on, and each stream's number.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use shard::StreamId;

use super::{hip_tracer, origins};
use crate::lock;

/// The handles of the null stream and of `hipStreamLegacy` are below this, `hipStreamPerThread`.
const PER_THREAD: u64 = 2;

static IDS: Mutex<Ids> = Mutex::new(Ids { by_handle: BTreeMap::new(), created: 0 });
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
pub fn current() -> Option<u64> {
    hip_tracer::sees_calls().then(|| CURRENT.get())
}

/// Notes the stream of the call that this thread is entering, and returns that of the call around it.
pub fn enter(handle: u64) -> u64 {
    // One handle stands for a stream in each thread. Real handles are aligned, so this is none.
    CURRENT.replace(if handle == PER_THREAD {
        (u64::from(origins::thread_id()) << 2) | PER_THREAD
    } else {
        handle
    })
}

pub fn created(handle: u64) {
    lock(&IDS).add(handle);
}

/// A stream's number. One that was not seen being made gets its number now.
pub fn id(handle: u64) -> StreamId {
    if handle < PER_THREAD {
        return StreamId(0);
    }
    let mut ids = lock(&IDS);
    ids.by_handle.get(&handle).copied().unwrap_or_else(|| ids.add(handle))
}

impl Ids {
    fn add(&mut self, handle: u64) -> StreamId {
        self.created += 1;
        if self.by_handle.insert(handle, StreamId(self.created)).is_some() {
            GENERATION.fetch_add(1, Ordering::Release);
        }
        StreamId(self.created)
    }
}
