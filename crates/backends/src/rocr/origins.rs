//! Which thread and stream each packet of a queue came from.
//!
//! A packet may reach the interceptor on another thread that shares the queue, or on ROCr's own. So
//! the origin is noted earlier, when the packet's index is reserved.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};

use launch::Request;
use rocm::hsa::Queue;

use super::Rocr;
use crate::hip::{self, streams};
use crate::lock;
use crate::ranges::{self, InRanges};
use crate::trace::calls;

/// A process has a few queues for each GPU, and the driver allows it 1,024.
const TABLE_SIZE: usize = 2048;
const PROBES: usize = 16;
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
extern "C" fn mark_runtime_thread(_: *mut c_void) {
    IS_RUNTIME_THREAD.set(true);
}

pub fn on_runtime_thread() -> bool {
    IS_RUNTIME_THREAD.get()
}

#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub thread: Option<u32>,
    /// The stream's handle.
    pub stream: Option<u64>,
    pub ranges: InRanges,
    /// That of the traced call which launched it, or 0.
    pub call: u64,
}

impl Origin {
    pub fn of_this_thread() -> Self {
        Self {
            thread: Some(thread_id()),
            stream: streams::current(),
            ranges: ranges::in_ranges(),
            call: calls::launching(),
        }
    }

    /// Where more than kernels is traced, each dispatch has one.
    pub fn correlation(&self, request: &Request) -> u64 {
        if self.call != 0 || request.domains.is_empty() {
            self.call
        } else {
            calls::next_correlation()
        }
    }
}

/// The packet's own header publishes an entry: it is written before, and read after.
#[derive(Default)]
struct Entry {
    /// The low half of the packet's index, then the thread.
    tag: AtomicU64,
    stream: AtomicU64,
    ranges: AtomicU32,
    call: AtomicU64,
}

pub struct Origins {
    entries: Box<[Entry]>,
    /// The entries of the indexes below this one are free: the packets that last had them have been delivered.
    free_until: AtomicU64,
    /// Reservations that reach past that, as when many threads wait for room in the ring.
    far_ahead: Mutex<Vec<(Range<u64>, Origin)>>,
    has_far_ahead: AtomicBool,
}

impl Origins {
    /// Twice the ring's size, because a thread reserves an index before the ring has room for it.
    fn new(ring_size: u32) -> Self {
        let length = 2 * ring_size.next_power_of_two();
        Self {
            entries: (0..length).map(|_| Entry::default()).collect(),
            free_until: AtomicU64::new(length.into()),
            far_ahead: Mutex::default(),
            has_far_ahead: AtomicBool::new(false),
        }
    }

    fn entry(&self, index: u64) -> &Entry {
        &self.entries[index as usize & (self.entries.len() - 1)]
    }

    /// Notes this thread as the origin of some packets. `read_index` tells how many the queue has delivered.
    pub fn reserve(&self, indexes: Range<u64>, read_index: impl FnOnce() -> u64) {
        let origin = Origin::of_this_thread();
        if indexes.end > self.free_until.load(Acquire) {
            let delivered = read_index();
            let free_until = delivered.saturating_add(self.entries.len() as u64);
            self.free_until.fetch_max(free_until, AcqRel);
            if indexes.end > free_until || self.has_far_ahead.load(Relaxed) {
                let mut far_ahead = lock(&self.far_ahead);
                far_ahead.retain(|(reserved, _)| reserved.end > delivered);
                far_ahead.extend((indexes.end > free_until).then(|| (indexes.clone(), origin)));
                self.has_far_ahead.store(!far_ahead.is_empty(), Relaxed);
            }
            if indexes.end > free_until {
                return;
            }
        }
        for index in indexes {
            let entry = self.entry(index);
            entry.tag.store(
                (index << 32) | u64::from(origin.thread.unwrap_or(0)),
                Relaxed,
            );
            entry
                .stream
                .store(origin.stream.unwrap_or(NO_STREAM), Relaxed);
            entry.ranges.store(origin.ranges.0, Relaxed);
            entry.call.store(origin.call, Relaxed);
        }
    }

    pub fn of(&self, index: u64) -> Origin {
        let entry = self.entry(index);
        let (tag, stream) = (entry.tag.load(Relaxed), entry.stream.load(Relaxed));
        if tag != 0 && (tag >> 32) as u32 == index as u32 {
            Origin {
                thread: Some(tag as u32),
                stream: Some(stream).filter(|stream| *stream != NO_STREAM),
                ranges: InRanges(entry.ranges.load(Relaxed)),
                call: entry.call.load(Relaxed),
            }
        } else if let Some(origin) = self.reserved_far_ahead(index) {
            origin
        } else if on_runtime_thread() {
            Origin::default()
        } else {
            // A lone producer may store the write index in place of adding to it.
            Origin::of_this_thread()
        }
    }

    fn reserved_far_ahead(&self, index: u64) -> Option<Origin> {
        let far_ahead = self
            .has_far_ahead
            .load(Relaxed)
            .then(|| lock(&self.far_ahead))?;
        far_ahead
            .iter()
            .find(|(reserved, _)| reserved.contains(&index))
            .map(|(_, origin)| *origin)
    }
}

/// The origins of each followed queue. It is read without a lock.
///
/// The key is one more than ROCr's id of the queue, since the users of a counted queue each have a handle of their own.
pub struct OriginTable {
    entries: Box<[(AtomicU64, AtomicPtr<Origins>)]>,
}

impl Default for OriginTable {
    fn default() -> Self {
        Self {
            entries: (0..TABLE_SIZE).map(|_| Default::default()).collect(),
        }
    }
}

impl OriginTable {
    fn probe(&self, id: u64) -> impl Iterator<Item = &(AtomicU64, AtomicPtr<Origins>)> {
        let hash = (id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize;
        (hash..hash + PROBES).map(|index| &self.entries[index % TABLE_SIZE])
    }

    fn entry(&self, id: u64) -> Option<&(AtomicU64, AtomicPtr<Origins>)> {
        self.probe(id)
            .find(|(key, _)| key.load(Acquire) == id.wrapping_add(1))
    }

    /// # Safety
    /// The queue is null or live, and is not destroyed while the result is in use.
    pub unsafe fn find(&self, handle: *const Queue) -> Option<&Origins> {
        // SAFETY: the caller's promise, and an entry owns a reference until its queue is destroyed.
        unsafe { self.entry(handle.as_ref()?.id)?.1.load(Acquire).as_ref() }
    }

    /// Starts noting the origins of a new queue's packets. In a full table they are only guessed.
    pub fn follow(&self, rocr: &Rocr, queue: &Queue) -> Arc<Origins> {
        // HIP may have been loaded after something else started ROCr.
        hip::follow(rocr, false);
        // SAFETY: the function ignores its argument.
        let _ = unsafe { (rocr.hsa.async_function)(mark_runtime_thread, null_mut()) };
        let origins = Arc::new(Origins::new(queue.size));
        let claim = |key: &AtomicU64| {
            key.compare_exchange(0, queue.id.wrapping_add(1), AcqRel, Relaxed)
                .is_ok()
        };
        if let Some((_, value)) = self.probe(queue.id).find(|(key, _)| claim(key)) {
            value.store(Arc::into_raw(Arc::clone(&origins)).cast_mut(), Release);
        }
        origins
    }

    /// Forgets a queue that is about to be destroyed.
    pub fn forget(&self, queue: &Queue) {
        let Some((key, value)) = self.entry(queue.id) else {
            return;
        };
        let origins = value.swap(null_mut(), AcqRel);
        key.store(0, Release);
        if !origins.is_null() {
            // SAFETY: it came from `Arc::into_raw`, and the swap made it ours alone.
            drop(unsafe { Arc::from_raw(origins) });
        }
    }
}
