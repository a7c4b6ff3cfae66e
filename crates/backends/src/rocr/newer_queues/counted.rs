//! Counted queues, whose users share a few hardware queues. The pool is kept here in ROCr's place, by ROCr's rules.

use std::ffi::c_void;
use std::sync::Mutex;

use rocm::hsa::{Agent, HIGH_PRIORITY, Hooks, MULTI_PRODUCER_QUEUE, Queue, QueueAlias, Status};
use rustc_hash::FxHashMap;

use super::Layer;
use crate::lock;
use crate::rocr::queues::Request;

/// The variables that limit a GPU's queues of each priority and give their size, with ROCr's defaults.
const MOST_QUEUES: (&str, u32) = ("GPU_MAX_HW_QUEUES", 4);
const RING_PACKETS: (&str, u32) = ("HSA_COUNTED_QUEUE_SIZE", 16384);

/// Attributes of `hsa_amd_queue_get_info`.
const USE_COUNT: u32 = 2;
const HARDWARE_ID: u32 = 3;

/// A queue in the pool. It stays until ROCr shuts down.
struct Shared {
    agent: Agent,
    priority: u32,
    handle: usize,
    id: u64,
    users: u32,
}

#[derive(Default)]
struct Pool {
    queues: Vec<Shared>,
    /// By the address of each user's own handle: that handle, and its queue's place in `queues`.
    users: FxHashMap<usize, (Box<QueueAlias>, usize)>,
}

#[derive(Default)]
pub struct CountedQueues(Mutex<Pool>);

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

impl Pool {
    /// A new handle for a new queue, or for the least used one once the GPU has its most of this priority.
    ///
    /// `None` if the backend makes no intercept queues. An SDK that does without them keeps a write index for the one handle
    /// that it knows, so packets written through any other would never run.
    fn acquire(
        &mut self,
        layer: &Layer,
        request: Request,
        priority: u32,
    ) -> Option<Result<*mut Queue, Status>> {
        let alike = || {
            let places = self.queues.iter().enumerate();
            places.filter(|(_, it)| (it.agent, it.priority) == (request.agent, priority))
        };
        let is_full = alike().count() >= setting(MOST_QUEUES) as usize;
        let place = match alike().min_by_key(|(_, it)| it.users).filter(|_| is_full) {
            Some((place, _)) => place,
            None => {
                // SAFETY: the queue is new.
                let timed = |queue| unsafe { (layer.next.set_profiler_enabled)(queue, 1) };
                let Ok(handle) = layer.create(request, priority, timed) else {
                    return Some(Err(Status::OUT_OF_RESOURCES));
                };
                // SAFETY: as above, and no one else has seen it.
                unsafe {
                    if layer.rocr.origins.find(handle).is_none() {
                        let _ = (layer.next.queue_destroy)(handle);
                        return None;
                    }
                }
                self.queues.push(Shared {
                    agent: request.agent,
                    priority,
                    handle: handle as usize,
                    // SAFETY: as above.
                    id: unsafe { (*handle).id },
                    users: 0,
                });
                self.queues.len() - 1
            }
        };
        let shared = &mut self.queues[place];
        shared.users += 1;
        // SAFETY: the pool's queues are never destroyed.
        let alias = unsafe { QueueAlias::of(shared.handle as *const Queue) };
        let entry = self.users.entry(std::ptr::from_ref(&*alias).addr());
        Some(Ok(entry.or_insert((alias, place)).0.handle()))
    }

    /// Returns whether `handle` was a user's.
    fn release(&mut self, handle: *const Queue) -> bool {
        let user = self.users.remove(&handle.addr());
        user.map(|(_, place)| self.queues[place].users -= 1)
            .is_some()
    }

    fn queue_of(&self, handle: *const Queue) -> Option<&Shared> {
        self.users
            .get(&handle.addr())
            .map(|(_, place)| &self.queues[*place])
    }
}

/// Has `ours` answer from the pool, and failing that makes the call through the entries below.
fn answer(
    ours: impl FnOnce(&Layer, &mut Pool) -> Option<Status>,
    pass_on: impl FnOnce(&Layer) -> Option<Status>,
) -> Status {
    let Some(layer) = Layer::current() else {
        return Status::ERROR;
    };
    let answered = layer
        .rocr
        .if_live(|| ours(layer, &mut lock(&layer.rocr.counted_queues.0)));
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
    let ours = |layer: &Layer, pool: &mut Pool| {
        layer
            .rocr
            .gpu(agent)
            .filter(|_| kind == MULTI_PRODUCER_QUEUE && priority <= HIGH_PRIORITY)?;
        // SAFETY: it is null, or the application's place for the result.
        let result = unsafe { result.as_mut() }?;
        let size = setting(RING_PACKETS);
        let request = Request {
            agent,
            size,
            kind,
            on_error,
            data,
            scratch_bytes: 0,
            lds_bytes: 0,
        };
        let acquired = pool.acquire(layer, request, priority)?;
        Some(
            acquired
                .map(|handle| *result = handle)
                .err()
                .unwrap_or(Status::SUCCESS),
        )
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

/// Other users may have the same queue, so this one only lets go of it.
unsafe extern "C" fn destroy(handle: *mut Queue) -> Status {
    answer(
        |_, pool| pool.release(handle).then_some(Status::SUCCESS),
        // SAFETY: the application's argument, as it is.
        |layer| Some(unsafe { (layer.next.queue_destroy)(handle) }),
    )
}

unsafe extern "C" fn info(handle: *mut Queue, attribute: u32, value: *mut c_void) -> Status {
    let ours = |_: &Layer, pool: &mut Pool| {
        let shared = pool.queue_of(handle)?;
        let answer = match attribute {
            USE_COUNT => shared.users,
            HARDWARE_ID => shared.id as u32,
            _ => return None,
        };
        // SAFETY: it is null, or the application's place for one of these two attributes.
        *unsafe { value.cast::<u32>().as_mut() }? = answer;
        Some(Status::SUCCESS)
    };
    // SAFETY: the application's arguments, as they are.
    answer(ours, |layer| {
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
