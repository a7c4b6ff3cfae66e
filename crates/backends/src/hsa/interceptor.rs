//! ROCr's callback for each batch of packets that the application submits to a recorded queue.

use std::ffi::c_void;
use std::sync::Mutex;

use rocm::hsa::{Packet, PacketWriter};

use crate::hsa::queue::Queue;
use crate::hsa::submitter::Submitter;
use crate::process::panics::{contained, lock};

/// The interceptor's data.
pub struct RecordedQueue {
    pub queue: Queue,
    /// ROCr calls the interceptor under a lock of its own, so this is not contended. `None` after a
    /// panic, and once the queue is closed.
    pub submitter: Mutex<Option<Submitter>>,
}

/// # Safety
/// ROCr calls this, and `data` is the [`RecordedQueue`] that it was registered with.
pub unsafe extern "C" fn intercept(
    packets: *const Packet,
    count: u64,
    first_index: u64,
    data: *mut c_void,
    writer: PacketWriter,
) {
    // SAFETY: ROCr passes `count` packets.
    let batch = unsafe { std::slice::from_raw_parts(packets, count as usize) };
    // SAFETY: the caller's promise.
    let RecordedQueue { queue, submitter } = unsafe { &*data.cast::<RecordedQueue>() };
    // SAFETY: no path below calls the writer twice; a second call would abort ROCr.
    let write = |packets: &[Packet]| unsafe { writer(packets.as_ptr(), packets.len() as u64) };
    if !queue.session.rocr.is_live() {
        return write(batch);
    }
    // SAFETY: this is the queue's interceptor, and releasing the queue abandons its ring.
    let send = |packets: &[Packet]| unsafe { queue.ring.send(packets, write) };
    let collector = &queue.session.collector;
    let mut place = lock(submitter);
    let Some(submitter) = place.as_mut().filter(|_| !collector.has_failed()) else {
        return send(batch);
    };
    // SAFETY: these are the interceptor's arguments.
    if contained(|| unsafe { submitter.rewrite(queue, batch, first_index) }).is_none() {
        *place = None;
        // The submitter's slots stand for packets that the GPU never gets, so the collector could
        // not go on.
        collector.fail();
        return send(batch);
    }
    send(submitter.packets());
    collector.wake();
}
