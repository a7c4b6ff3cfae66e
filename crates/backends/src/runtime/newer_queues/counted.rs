//! `hsa_amd_counted_queue_acquire`, and the functions that treat a counted queue differently.

use std::ffi::c_void;

use rocm::hsa::{
    Agent, HIGH_PRIORITY, Hooks, MULTI_PRODUCER_QUEUE, QUEUE_HARDWARE_ID, QUEUE_USE_COUNT, Queue,
    Status,
};

use crate::process::panics::lock;
use crate::process::state::Part;
use crate::runtime::counted_queues::CountedQueues;
use crate::runtime::newer_queues::layer::Layer;
use crate::runtime::queue_request::QueueRequest;

/// The variables that limit a GPU's queues of each priority and give their size, with ROCr's
/// defaults.
const MOST_QUEUES: (&str, u32) = ("GPU_MAX_HW_QUEUES", 4);
const RING_PACKETS: (&str, u32) = ("HSA_COUNTED_QUEUE_SIZE", 16384);

pub fn hooks() -> Hooks {
    Hooks {
        counted_queue_acquire: Some(acquire),
        counted_queue_release: Some(release),
        queue_destroy: Some(destroy),
        queue_info: Some(info),
        queue_set_priority: Some(set_priority),
        queue_set_cu_mask: Some(set_cu_mask),
        ..Hooks::default()
    }
}

fn setting((variable, default): (&str, u32)) -> u32 {
    let value = std::env::var(variable)
        .ok()
        .and_then(|text| text.trim().parse().ok());
    value.filter(|value| *value > 0).unwrap_or(default)
}

/// A new handle for a new queue, or for the least used one once the GPU has its most of this
/// priority.
///
/// `None` if the backend makes no intercept queues. An SDK that does without them keeps a write
/// index for the one handle that it knows, so packets written through any other would never run.
fn acquire_from(
    pool: &mut CountedQueues,
    layer: &Layer,
    request: QueueRequest,
    priority: u32,
) -> Option<Result<*mut Queue, Status>> {
    let most = setting(MOST_QUEUES) as usize;
    if let Some(place) = pool.place_to_share(request.agent(), priority, most) {
        return Some(Ok(pool.acquire(place)));
    }
    // SAFETY: the queue is new.
    let timed = |queue| unsafe { (layer.next.set_profiler_enabled)(queue, 1) };
    let Ok(handle) = layer.create(request, priority, timed) else {
        return Some(Err(Status::OUT_OF_RESOURCES));
    };
    // SAFETY: the queue is new, and no one else has seen it. Once in the pool it is never
    // destroyed.
    unsafe {
        if layer.rocr.origins.find(handle).is_none() {
            // If this fails, the process only has one idle queue more.
            let _ = (layer.next.queue_destroy)(handle);
            return None;
        }
        let place = pool.add(request.agent(), priority, handle);
        Some(Ok(pool.acquire(place)))
    }
}

/// Has `ours` answer from the pool, and failing that makes the call through the entries below.
fn answer(
    ours: impl FnOnce(&Layer, &mut CountedQueues) -> Option<Status>,
    pass_on: impl FnOnce(&Layer) -> Option<Status>,
) -> Status {
    let Some(layer) = Layer::current() else {
        return Status::ERROR;
    };
    let answered = layer
        .rocr
        .if_live(|| ours(layer, &mut lock(&layer.rocr.counted_queues)));
    answered
        .flatten()
        .or_else(|| pass_on(layer))
        .unwrap_or(Status::ERROR)
}

unsafe extern "C" fn acquire(
    agent: Agent,
    kind: u32,
    priority: u32,
    on_error: *mut c_void,
    data: *mut c_void,
    flags: u64,
    result: *mut *mut Queue,
) -> Status {
    let ours = |layer: &Layer, pool: &mut CountedQueues| {
        layer
            .rocr
            .gpu(agent)
            .filter(|_| kind == MULTI_PRODUCER_QUEUE && priority <= HIGH_PRIORITY)?;
        // SAFETY: it is null, or the application's place for the result.
        let result = unsafe { result.as_mut() }?;
        let size = setting(RING_PACKETS);
        // SAFETY: the application's arguments, with a size as ROCr would choose it.
        let request = unsafe { QueueRequest::new(agent, size, kind, on_error, data, 0, 0) };
        let acquired = acquire_from(pool, layer, request, priority)?;
        Some(Status::of(acquired.map(|handle| *result = handle)))
    };
    // SAFETY: the application's arguments, as they are.
    answer(ours, |layer| unsafe {
        Some(layer.next.counted_queue_acquire?(
            agent, kind, priority, on_error, data, flags, result,
        ))
    })
}

unsafe extern "C" fn release(handle: *mut Queue) -> Status {
    answer(
        |_, pool| pool.release(handle).then_some(Status::SUCCESS),
        // SAFETY: the application's argument, as it is.
        |layer| Some(unsafe { layer.next.counted_queue_release?(handle) }),
    )
}

/// Other users may have the same queue, so the caller only lets go of it.
unsafe extern "C" fn destroy(handle: *mut Queue) -> Status {
    answer(
        |_, pool| pool.release(handle).then_some(Status::SUCCESS),
        // SAFETY: the application's argument, as it is.
        |layer| Some(unsafe { (layer.next.queue_destroy)(handle) }),
    )
}

unsafe extern "C" fn info(handle: *mut Queue, attribute: u32, value: *mut c_void) -> Status {
    let ours = |_: &Layer, pool: &mut CountedQueues| {
        let pooled = pool.queue_of(handle)?;
        let answer = match attribute {
            QUEUE_USE_COUNT => pooled.users,
            QUEUE_HARDWARE_ID => pooled.id as u32,
            _ => return None,
        };
        // SAFETY: it is null, or the application's place for one of these two attributes.
        *unsafe { value.cast::<u32>().as_mut() }? = answer;
        Some(Status::SUCCESS)
    };
    answer(ours, |layer| {
        // SAFETY: the application's arguments, as they are.
        Some(unsafe { (layer.next.queue_info)(handle, attribute, value) })
    })
}

unsafe extern "C" fn set_priority(handle: *mut Queue, priority: u32) -> Status {
    answer(
        |_, pool| pool.queue_of(handle).map(|_| Status::INVALID_QUEUE),
        // SAFETY: the application's arguments, as they are.
        |layer| Some(unsafe { (layer.next.queue_set_priority)(handle, priority) }),
    )
}

unsafe extern "C" fn set_cu_mask(handle: *const Queue, bits: u32, mask: *const u32) -> Status {
    answer(
        |_, pool| pool.queue_of(handle).map(|_| Status::INVALID_QUEUE),
        // SAFETY: the application's arguments, as they are.
        |layer| Some(unsafe { (layer.next.queue_set_cu_mask)(handle, bits, mask) }),
    )
}
