//! A recorded queue: making it, finding it by its handle, and ending it.

use std::collections::hash_map::Entry;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rocm::hsa::{self, Packet, PacketWriter, Signal, Status};
use rtrb::RingBuffer;
use rustc_hash::FxHashMap;
use shard::{DispatchId, KernelId, NoticeKind, QueueId, Timestamp};

use super::Session;
use super::launch::{self, Launcher};
use super::watched::Watched;
use crate::lock;
use crate::rocr::gpus::{Counting, Gpu};
use crate::rocr::origins::Origins;
use crate::rocr::queues::Request;
use crate::rocr::ring::Ring;

/// A signal's value while its packet waits or runs.
pub const PENDING: i64 = 1;
/// The value from which a queue's `steps` signal counts down.
pub const NO_STEPS: i64 = i64::MAX / 2;

/// A dispatch in flight.
#[derive(Clone, Copy)]
pub struct Slot {
    /// `None` if it is only kept away from counted ones, and not recorded.
    pub id: Option<DispatchId>,
    pub kernel: KernelId,
    pub signal: Signal,
    /// The application's completion signal, which ours displaced.
    pub app_signal: Option<Signal>,
    pub admission: Admission,
    pub launched: Timestamp,
    /// Whether its packet lacks the barrier bit, and so may end before earlier ones.
    pub may_overtake: bool,
}

impl Slot {
    pub fn has_gate(&self) -> bool {
        matches!(self.admission, Admission::Shared | Admission::Alone(_))
    }

    /// Whether the barrier that completes the application's signal waits for ours, which must then stay at 0 for it.
    pub fn is_awaited(&self) -> bool {
        self.may_overtake && self.app_signal.is_some()
    }
}

/// How a dispatch gets on the GPU.
#[derive(Clone, Copy)]
pub enum Admission {
    Free,
    /// Likewise, but an event set that starts meanwhile waits for it.
    Ungated,
    /// It waits at a gate until no counted dispatch runs.
    Shared,
    /// It waits until it can run alone, and is counted with this group of events.
    Alone(&'static Counting),
}

/// Where our interceptor is among a queue's.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Lowest,
    /// A cooperative queue's wrapper outlives its users, so it is then followed for good.
    Above {
        is_cooperative: bool,
    },
}

pub struct Queue {
    place: Place,
    pub handle: usize,
    pub session: &'static Session,
    pub id: QueueId,
    pub gpu: &'static Gpu,
    pub ring: Arc<Ring>,
    pub counting: &'static [Counting],
    /// Drops by one when a dispatch has reached its gate, and again when its counters are read.
    pub steps: Signal,
    pub origins: Arc<Origins>,
    /// ROCr calls the interceptor under a lock of its own, so this is not contended.
    pub launcher: Mutex<Option<Launcher>>,
    /// How many slots the collector is done with.
    pub retired: AtomicU64,
    /// Set when the application is about to destroy the queue.
    pub released: AtomicBool,
}

/// By handle.
pub type Queues = Mutex<FxHashMap<usize, Arc<Queue>>>;

/// Makes a recorded queue, or failing that a plain one.
pub fn create(session: &'static Session, request: Request) -> Result<*mut hsa::Queue, Status> {
    let Some(gpu) = session
        .rocr
        .gpu(request.agent)
        .filter(|_| !request.is_for_a_tool())
    else {
        return session.create_plain_queue(request);
    };
    if session.is_above_a_tool
        && let Some(handle) = join(session, gpu, request)?
    {
        return Ok(handle);
    }
    session
        .cooperative
        .create(session, request, || wrap(session, gpu, request))
}

/// Has the tool below make the queue, and adds our interceptor above that one's. `None` if it does not intercept.
fn join(
    session: &'static Session,
    gpu: &'static Gpu,
    request: Request,
) -> Result<Option<*mut hsa::Queue>, Status> {
    unsafe extern "C" fn pass_on(
        packets: *const Packet,
        count: u64,
        _: u64,
        _: *mut c_void,
        writer: PacketWriter,
    ) {
        // SAFETY: the packets go on as they are.
        unsafe { writer(packets, count) };
    }
    // Each user of the cooperative queue gets the same handle.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _joining = lock(&ONE_AT_A_TIME);
    let handle = session.create_plain_queue(request)?;
    if lock(&session.queues).contains_key(&handle.addr()) {
        return Ok(Some(handle));
    }
    // SAFETY: the queue is new, and ROCr refuses an interceptor for a plain one.
    unsafe {
        if (session.hsa.intercept_register)(handle, pass_on, std::ptr::null_mut())
            != Status::SUCCESS
        {
            return session.destroy_queue(handle).result().map(|()| None);
        }
    }
    record_or_say(
        session,
        gpu,
        handle,
        Place::Above {
            is_cooperative: request.kind == hsa::COOPERATIVE_QUEUE,
        },
    );
    Ok(Some(handle))
}

fn wrap(
    session: &'static Session,
    gpu: &'static Gpu,
    request: Request,
) -> Result<*mut hsa::Queue, Status> {
    let handle = match session.create_intercept_queue(request) {
        Ok(handle) => handle,
        Err(refusal) => return request.unrecorded(session, refusal),
    };
    record_or_say(session, gpu, handle, Place::Lowest);
    Ok(handle)
}

fn record_or_say(
    session: &'static Session,
    gpu: &'static Gpu,
    handle: *mut hsa::Queue,
    place: Place,
) {
    if let Err(cause) = record(session, gpu, handle, place) {
        session.recorder.notice(
            NoticeKind::Loss,
            format!(
                "the kernels of a queue on {} are not recorded: {cause}",
                gpu.node.name
            ),
        );
    }
}

/// Starts recording a new intercept queue. On failure it just passes packets on.
fn record(
    session: &'static Session,
    gpu: &'static Gpu,
    handle: *mut hsa::Queue,
    place: Place,
) -> Result<(), String> {
    let (hsa, recorder) = (&session.hsa, session.recorder);
    let refused = |status: Status| format!("ROCr refused to set it up ({status})");
    session
        .collector
        .start(session)
        .map_err(|error| format!("cannot start a thread: {error}"))?;
    // SAFETY: the queue is new and valid.
    let public = unsafe {
        (hsa.set_profiler_enabled)(handle, 1)
            .result()
            .map_err(refused)?;
        &*handle
    };
    let size = public.size;

    // The collector may be a whole batch behind when one as large as the ring arrives.
    let capacity = 2 * size as usize + 8;
    let (slots_in, slots_out) = RingBuffer::new(capacity);
    let (signals_in, signals_out) = RingBuffer::new(capacity);
    let queued_lane = recorder.take_lane();
    let supply = queued_lane.supply();
    let queue = Arc::new(Queue {
        session,
        handle: handle.expose_provenance(),
        id: session.number_queue(handle),
        gpu,
        place,
        ring: Ring::new(session.rocr, Some(gpu), size, place == Place::Lowest),
        counting: gpu.counting(session),
        steps: hsa.create_polled_signal(NO_STEPS).map_err(refused)?,
        origins: session.origins.follow(session, public),
        launcher: Mutex::new(Some(Launcher::new(queued_lane, slots_in, signals_out))),
        retired: AtomicU64::new(0),
        released: AtomicBool::new(false),
    });
    lock(&session.queues).insert(handle.addr(), Arc::clone(&queue));
    let data = Arc::as_ptr(&queue).cast_mut().cast();
    session
        .collector
        .watch(Watched::new(queue, slots_out, signals_in, supply));
    // SAFETY: the table keeps `data` alive until the application destroys the queue.
    unsafe { (hsa.intercept_register)(handle, launch::intercept, data) }
        .result()
        .map_err(refused)
}

/// Does what `hsa_queue_destroy` must do first, and returns the handle that it is then to destroy.
pub fn release(session: &Session, handle: *mut hsa::Queue) -> *mut hsa::Queue {
    let cooperative = session.cooperative.release(handle);
    if cooperative
        .as_ref()
        .is_none_or(|released| released.was_last)
    {
        stop_recording(session, handle);
    }
    cooperative.map_or(handle, |released| released.own)
}

fn stop_recording(session: &Session, handle: *mut hsa::Queue) {
    let queue = match lock(&session.queues).entry(handle.addr()) {
        Entry::Occupied(entry)
            if entry.get().place
                != (Place::Above {
                    is_cooperative: true,
                }) =>
        {
            entry.remove()
        }
        _ => return,
    };
    // SAFETY: the queue is a recorded one, and is destroyed only after this.
    session.origins.forget(unsafe { &*handle });
    let is_settled =
        |launcher: &Launcher| launcher.slots_given() == queue.retired.load(Ordering::Acquire);
    session
        .collector
        .patience
        .wait_until(|| lock(&queue.launcher).as_ref().is_none_or(is_settled));
    queue.ring.abandon();
    queue.released.store(true, Ordering::Release);
    session.collector.wake();
}
