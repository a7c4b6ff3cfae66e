//! A recorded queue: making it, finding it by its handle, and ending it.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use rocm::hsa::{self, Signal, Status};
use rtrb::RingBuffer;
use shard::{DispatchId, KernelId, NoticeKind, QueueId};

use super::gpu::{Counting, Gpu};
use super::launch::{self, Launcher};
use super::origins::{self, Origins};
use super::ring::Ring;
use super::watched::Watched;
use super::{Session, streams};
use crate::lock;

/// A signal's value while its packet waits or runs.
pub const PENDING: i64 = 1;
/// The value from which a queue's `steps` signal counts down.
pub const NO_STEPS: i64 = i64::MAX / 2;
/// A process has a few queues for each GPU, and the driver allows it 1,024.
const TABLE_SIZE: usize = 2048;
const PROBES: usize = 16;

/// A dispatch in flight.
#[derive(Clone, Copy)]
pub struct Slot {
    pub id: DispatchId,
    pub kernel: KernelId,
    pub signal: Signal,
    /// The application's completion signal, which ours displaced.
    pub app_signal: Option<Signal>,
    pub counted: bool,
}

pub struct Queue {
    pub session: &'static Session,
    pub id: QueueId,
    pub gpu: &'static Gpu,
    /// The hardware ring's size in packets.
    pub size: u64,
    pub counting: Option<&'static Counting>,
    /// Drops by one when a counted dispatch is ready to run, and again when its counters are read.
    pub steps: Signal,
    pub origins: Origins,
    /// ROCr calls the interceptor under a lock of its own, so only a backlog makes this contended.
    pub launcher: Mutex<Option<Launcher>>,
    pub has_backlog: AtomicBool,
    /// Set when the application is about to destroy the queue.
    pub released: AtomicBool,
}

/// The live queues by handle, read without a lock.
pub struct Queues {
    entries: Box<[(AtomicUsize, AtomicPtr<Queue>)]>,
    created: AtomicU32,
}

impl Default for Queues {
    fn default() -> Self {
        Self {
            entries: (0..TABLE_SIZE).map(|_| Default::default()).collect(),
            created: AtomicU32::new(0),
        }
    }
}

impl Queues {
    fn probe(
        &self,
        handle: *const hsa::Queue,
    ) -> impl Iterator<Item = &(AtomicUsize, AtomicPtr<Queue>)> {
        let hash = handle.addr().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        (hash..hash + PROBES).map(|index| &self.entries[index % TABLE_SIZE])
    }

    fn entry(&self, handle: *const hsa::Queue) -> Option<&(AtomicUsize, AtomicPtr<Queue>)> {
        self.probe(handle).find(|(key, _)| key.load(Ordering::Acquire) == handle.addr())
    }

    /// # Safety
    /// The queue is not destroyed while the result is in use.
    pub unsafe fn find(&self, handle: *const hsa::Queue) -> Option<&Queue> {
        // SAFETY: an entry owns a reference until its queue is destroyed.
        unsafe { self.entry(handle)?.1.load(Ordering::Acquire).as_ref() }
    }

    fn insert(&self, handle: *const hsa::Queue, queue: &Arc<Queue>) -> Option<()> {
        let claim = |key: &AtomicUsize| {
            key.compare_exchange(0, handle.addr(), Ordering::AcqRel, Ordering::Relaxed).is_ok()
        };
        let (_, value) = self.probe(handle).find(|(key, _)| claim(key))?;
        value.store(Arc::into_raw(Arc::clone(queue)).cast_mut(), Ordering::Release);
        Some(())
    }

    fn remove(&self, handle: *const hsa::Queue) -> Option<Arc<Queue>> {
        let (key, value) = self.entry(handle)?;
        let queue = value.swap(null_mut(), Ordering::AcqRel);
        key.store(0, Ordering::Release);
        // SAFETY: it came from `Arc::into_raw`, and the swap made it ours alone.
        (!queue.is_null()).then(|| unsafe { Arc::from_raw(queue) })
    }
}

pub type Create = unsafe extern "C" fn(
    hsa::Agent,
    u32,
    u32,
    *mut c_void,
    *mut c_void,
    u32,
    u32,
    *mut *mut hsa::Queue,
) -> Status;

/// The application's call of `hsa_queue_create`.
pub struct Request<'a> {
    pub agent: hsa::Agent,
    pub kind: u32,
    /// Makes that call through the given function.
    pub create: &'a dyn Fn(Create, *mut *mut hsa::Queue) -> Status,
}

impl Request<'_> {
    fn through(&self, function: Create) -> Result<*mut hsa::Queue, Status> {
        let mut handle = null_mut();
        (self.create)(function, &mut handle).result().map(|()| handle)
    }
}

/// ROCr has one cooperative queue per GPU, and counts its users.
///
/// Destroying a wrapper would free that queue behind ROCr's back, and leaving a user counted crashes
/// ROCr 7.2 at exit. So users are given back through ROCr's own handle, and the wrapper is abandoned.
pub struct Cooperative {
    shared: usize,
    wrapper: usize,
    users: u32,
}

/// Makes a recorded queue, or failing that a plain one.
pub fn create(session: &'static Session, request: &Request) -> Result<*mut hsa::Queue, Status> {
    let Some(gpu) = session.gpus.by_handle(request.agent) else {
        return request.through(session.hsa.queue_create);
    };
    if request.kind != hsa::COOPERATIVE_QUEUE {
        return wrap(session, gpu, request);
    }
    let mut cooperative = lock(&gpu.cooperative_queue);
    let shared = request.through(session.hsa.queue_create)?;
    if let Some(existing) = cooperative.as_mut() {
        existing.users += 1;
        return Ok(existing.wrapper as *mut hsa::Queue);
    }
    let wrapper = wrap(session, gpu, request);
    // SAFETY: wrapping counted as a user of its own, so one is given back.
    let _ = unsafe { (session.hsa.queue_destroy)(shared) };
    *cooperative =
        Some(Cooperative { shared: shared as usize, wrapper: wrapper? as usize, users: 1 });
    wrapper
}

fn wrap(
    session: &'static Session,
    gpu: &'static Gpu,
    request: &Request,
) -> Result<*mut hsa::Queue, Status> {
    let (handle, cause) = match request.through(session.hsa.intercept_create) {
        Ok(handle) => (handle, record(session, gpu, handle).err()),
        Err(status) => (
            request.through(session.hsa.queue_create)?,
            Some(format!("ROCr would not wrap it ({status})")),
        ),
    };
    if let Some(cause) = cause {
        session.recorder.notice(
            NoticeKind::Loss,
            format!("the kernels of a queue on {} are not recorded: {cause}", gpu.node.name),
        );
    }
    Ok(handle)
}

/// Starts recording a new intercept queue. On failure it just passes packets on.
fn record(
    session: &'static Session,
    gpu: &'static Gpu,
    handle: *mut hsa::Queue,
) -> Result<(), String> {
    let Session { hsa, recorder, .. } = session;
    let refused = |status: Status| format!("ROCr refused to set it up ({status})");
    // HIP may have been loaded after something else started ROCr.
    streams::follow(recorder);
    session.collector.start(session).map_err(|error| format!("cannot start a thread: {error}"))?;
    // SAFETY: the queue is new and valid, and the function ignores its argument.
    let size = unsafe {
        (hsa.async_function)(origins::mark_runtime_thread, null_mut()).result().map_err(refused)?;
        (hsa.set_profiler_enabled)(handle, 1).result().map_err(refused)?;
        (*handle).size
    };

    // A whole ring of dispatches can be in flight when a batch as large arrives.
    let capacity = 2 * size as usize + 8;
    let (slots_in, slots_out) = RingBuffer::new(capacity);
    let (signals_in, signals_out) = RingBuffer::new(capacity);
    let queued_lane = recorder.take_lane();
    let supply = queued_lane.supply();
    let queue = Arc::new(Queue {
        session,
        id: QueueId(session.queues.created.fetch_add(1, Ordering::Relaxed) + 1),
        gpu,
        size: size.into(),
        counting: session.gpus.counting(hsa, recorder, gpu),
        steps: hsa.create_polled_signal(NO_STEPS).map_err(refused)?,
        origins: Origins::new(size),
        launcher: Mutex::new(Some(Launcher::new(
            Ring::new(size.into()),
            queued_lane,
            slots_in,
            signals_out,
        ))),
        has_backlog: AtomicBool::new(false),
        released: AtomicBool::new(false),
    });
    session.queues.insert(handle, &queue).ok_or("the process has too many queues")?;
    let data = Arc::as_ptr(&queue).cast_mut().cast();
    session.collector.watch(Watched::new(queue, slots_out, signals_in, supply));
    // SAFETY: the table keeps `data` alive until the application destroys the queue.
    unsafe { (hsa.intercept_register)(handle, launch::intercept, data) }.result().map_err(refused)
}

/// Does what `hsa_queue_destroy` must do first, and returns the handle that it is then to destroy.
pub fn release(session: &Session, handle: *mut hsa::Queue) -> *mut hsa::Queue {
    for gpu in session.gpus.iter() {
        let mut cooperative = lock(&gpu.cooperative_queue);
        if let Some(queue) = cooperative.as_mut().filter(|queue| queue.wrapper == handle as usize) {
            let shared = queue.shared;
            queue.users -= 1;
            if queue.users == 0 {
                *cooperative = None;
                stop_recording(session, handle);
            }
            return shared as *mut hsa::Queue;
        }
    }
    stop_recording(session, handle);
    handle
}

fn stop_recording(session: &Session, handle: *mut hsa::Queue) {
    let Some(queue) = session.queues.remove(handle) else { return };
    session
        .collector
        .wait_until(|| lock(&queue.launcher).as_ref().is_none_or(Launcher::is_settled));
    lock(&queue.launcher).iter_mut().for_each(|launcher| launcher.ring.abandon());
    queue.released.store(true, Ordering::Release);
    session.collector.wake();
}
