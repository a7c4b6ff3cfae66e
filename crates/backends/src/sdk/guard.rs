//! Two interceptors around the SDK's own, for what it leaves undone.
//!
//! The one above knows which thread and stream each dispatch came from; the SDK names the thread that
//! delivered it. The one below keeps the hardware ring from overflowing, and old SDKs' counter
//! reads behind their kernels. An SDK that uses no intercept
//! queues gets neither.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null;
use std::sync::{Arc, Mutex};

use rocm::hsa::{self, Interceptor, Packet, PacketKind, PacketWriter, Status};
use rocm::sdk::Sdk;
use shard::QueueId;

use super::loading;
use crate::lock;
use crate::rocr::origins::{Origin, Origins};
use crate::rocr::ring::Ring;
use crate::rocr::{Rocr, opaque};

/// By the queue's handle.
static GUARDS: Mutex<Vec<(usize, Arc<Guard>)>> = Mutex::new(Vec::new());

pub struct Guard {
    rocr: &'static Rocr,
    handle: usize,
    queue: QueueId,
    origins: Arc<Origins>,
    ring: Arc<Ring>,
}

/// The packets that the SDK is working through.
struct Batch<'a> {
    guard: &'a Guard,
    first_index: u64,
    packets: &'a [Packet],
    done: Cell<usize>,
}

thread_local! {
    static BATCH: Cell<*const Batch<'static>> = const { Cell::new(null()) };
}

impl Batch<'_> {
    fn next_origin(&self) -> Option<Origin> {
        let is_dispatch = |at: &usize| matches!(self.packets[*at].kind(), PacketKind::Dispatch(_));
        let at = (self.done.get()..self.packets.len()).find(is_dispatch)?;
        self.done.set(at + 1);
        Some(self.guard.origins.of(self.first_index + at as u64))
    }
}

/// The origin of the dispatch that the SDK is reporting on this thread.
pub fn next_origin() -> Option<Origin> {
    // SAFETY: it is null, or set by a caller further up this stack.
    unsafe { BATCH.get().as_ref() }?.next_origin()
}

/// The number of the queue that the SDK is working on in this thread.
pub fn queue() -> Option<QueueId> {
    // SAFETY: as above.
    unsafe { BATCH.get().as_ref() }.map(|batch| batch.guard.queue)
}

/// Registers a tool's interceptor, between ours if it is the queue's first. ROCr calls the last one first.
///
/// # Safety
/// The arguments are those of the tool's `hsa_amd_queue_intercept_register`.
pub unsafe fn register(
    rocr: &'static Rocr,
    handle: *mut hsa::Queue,
    agent: Option<hsa::Agent>,
    theirs: Interceptor,
    data: *mut c_void,
) -> Status {
    let guard = rocr.if_live(|| {
        let mut guards = lock(&GUARDS);
        // SAFETY: it is null, or a tool's new queue.
        let queue = unsafe { handle.as_ref() }
            .filter(|_| guards.iter().all(|(known, _)| *known != handle.addr()))?;
        let guard = Arc::new(Guard {
            rocr,
            handle: handle.expose_provenance(),
            queue: rocr.number_queue(handle),
            origins: rocr.origins.follow(rocr, queue),
            ring: Ring::new(
                rocr,
                agent.and_then(|agent| rocr.gpu(agent)),
                queue.size,
                true,
            ),
        });
        guards.push((handle.addr(), Arc::clone(&guard)));
        Some(Arc::as_ptr(&guard).cast_mut().cast::<c_void>())
    });
    // SAFETY: the tool's arguments, as they are. The table keeps the guard until the queue is destroyed.
    unsafe {
        let add = |interceptor: Interceptor, data| {
            (rocr.hsa.intercept_register)(handle, interceptor, data)
        };
        let _ = guard.flatten().map(|guard| add(below, guard));
        let status = add(theirs, data);
        let _ = guard.flatten().map(|guard| add(above, guard));
        status
    }
}

/// Lets go of a queue that is about to be destroyed. Its interceptors need the result until then.
pub fn remove(handle: *mut hsa::Queue) -> Option<Arc<Guard>> {
    let (_, guard) = lock(&GUARDS)
        .extract_if(.., |(known, _)| *known == handle.addr())
        .next()?;
    // SAFETY: the queue is a guarded one, and is destroyed only after this.
    guard.rocr.origins.forget(unsafe { &*handle });
    guard.ring.abandon();
    Some(guard)
}

pub fn has(handle: *mut hsa::Queue) -> bool {
    lock(&GUARDS)
        .iter()
        .any(|(known, _)| *known == handle.addr())
}

unsafe extern "C" fn above(
    packets: *const Packet,
    count: u64,
    first_index: u64,
    guard: *mut c_void,
    writer: PacketWriter,
) {
    // SAFETY: ROCr passes `count` packets, and the guard that was registered with this function.
    let (slice, guard) = unsafe {
        (
            std::slice::from_raw_parts(packets, count as usize),
            &*guard.cast::<Guard>(),
        )
    };
    let batch = Batch {
        guard,
        first_index,
        packets: slice,
        done: Cell::new(0),
    };
    BATCH.set((&raw const batch).cast());
    // SAFETY: the packets go on as they are.
    unsafe { writer(packets, count) };
    BATCH.set(null());
    guard.rocr.if_live(|| {
        let recorder = guard.rocr.recorder;
        if !recorder.launch.records_dispatches() {
            return;
        }
        if batch.next_origin().is_some() {
            super::notice_unreported_kernels(recorder);
        }
        if slice
            .iter()
            .any(|it| matches!(it.kind(), PacketKind::Pm4 | PacketKind::Unknown(_)))
        {
            // SAFETY: this is the queue's interceptor, and these are its arguments.
            unsafe { opaque::count(recorder, guard.handle as *const _, slice, first_index) };
        }
    });
}

unsafe extern "C" fn below(
    packets: *const Packet,
    count: u64,
    _: u64,
    guard: *mut c_void,
    writer: PacketWriter,
) {
    // SAFETY: as for `above`.
    let (packets, guard) = unsafe {
        (
            std::slice::from_raw_parts(packets, count as usize),
            &*guard.cast::<Guard>(),
        )
    };
    // SAFETY: it is called at most once.
    let write = |packets: &[Packet]| unsafe { writer(packets.as_ptr(), packets.len() as u64) };
    if !guard.rocr.is_live() {
        return write(packets);
    }
    if loading::in_use().is_some_and(Sdk::omits_barrier_bits)
        && packets
            .iter()
            .any(|packet| packet.kind() == PacketKind::Pm4)
    {
        let in_order: Vec<Packet> = packets
            .iter()
            .map(|packet| packet.with_barrier_bit())
            .collect();
        return guard.ring.send(&in_order, write);
    }
    guard.ring.send(packets, write);
}
