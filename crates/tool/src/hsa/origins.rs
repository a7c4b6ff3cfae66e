//! Which thread and stream each packet of a queue came from.
//!
//! A packet may reach the interceptor on another thread that shares the queue, or on ROCr's own. So
//! the origin is noted earlier, when the packet's index is reserved.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::streams;

const NO_STREAM: u64 = u64::MAX;

thread_local! {
    static THREAD_ID: Cell<u32> = const { Cell::new(0) };
    static IS_RUNTIME_THREAD: Cell<bool> = const { Cell::new(false) };
}

pub fn thread_id() -> u32 {
    if THREAD_ID.get() == 0 {
        THREAD_ID.set(nix::unistd::gettid().as_raw() as u32);
    }
    THREAD_ID.get()
}

/// After a fork, this thread has another id.
pub fn forget_thread() {
    THREAD_ID.set(0);
}

/// To be run on ROCr's event thread.
pub extern "C" fn mark_runtime_thread(_: *mut c_void) {
    IS_RUNTIME_THREAD.set(true);
}

pub fn on_runtime_thread() -> bool {
    IS_RUNTIME_THREAD.get()
}

#[derive(Default)]
pub struct Origin {
    pub thread: Option<u32>,
    /// The stream's handle.
    pub stream: Option<u64>,
}

/// The packet's own header publishes an entry: it is written before, and read after.
#[derive(Default)]
struct Entry {
    /// The low half of the packet's index, then the thread.
    tag: AtomicU64,
    stream: AtomicU64,
}

pub struct Origins {
    entries: Box<[Entry]>,
}

impl Origins {
    /// Twice the ring's size, because a thread reserves an index before the ring has room for it.
    pub fn new(ring_size: u32) -> Self {
        Self { entries: (0..2 * ring_size.next_power_of_two()).map(|_| Entry::default()).collect() }
    }

    fn entry(&self, index: u64) -> &Entry {
        &self.entries[index as usize & (self.entries.len() - 1)]
    }

    pub fn reserve(&self, first: u64, count: u64) {
        let (thread, stream) = (u64::from(thread_id()), streams::current().unwrap_or(NO_STREAM));
        for index in (first..).take(self.entries.len().min(count as usize)) {
            let entry = self.entry(index);
            entry.tag.store((index << 32) | thread, Relaxed);
            entry.stream.store(stream, Relaxed);
        }
    }

    pub fn of(&self, index: u64) -> Origin {
        let entry = self.entry(index);
        let (tag, stream) = (entry.tag.load(Relaxed), entry.stream.load(Relaxed));
        if tag != 0 && (tag >> 32) as u32 == index as u32 {
            Origin {
                thread: Some(tag as u32),
                stream: Some(stream).filter(|stream| *stream != NO_STREAM),
            }
        } else if on_runtime_thread() {
            Origin::default()
        } else {
            // A lone producer may store the write index in place of adding to it.
            Origin { thread: Some(thread_id()), stream: streams::current() }
        }
    }
}
