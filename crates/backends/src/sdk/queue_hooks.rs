//! Making and destroying queues through the SDK. The upper hooks call the SDK, and the SDK calls
//! the lower ones.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};

use rocm::hsa::{Agent, Functions, Hooks, Interceptor, Queue, Status};

use crate::process::state::{Lifecycle, Part, Role};
use crate::record::notice_code::NoticeCode;
use crate::runtime::queue_request::{QueueRequest, queue_create_hook};
use crate::runtime::rocr::Rocr;
use crate::sdk::backend::SdkBackend;
use crate::sdk::interceptors;

/// The entries of ROCr's tables as the SDK last left them.
pub struct SdkEntries(pub Functions);

impl Lifecycle for SdkEntries {}

// SAFETY: no other type has this role.
unsafe impl Part for SdkEntries {
    const ROLE: Role = Role::SdkEntries;
}

/// Set once the SDK has made a queue without an intercept queue, as it does from 1.3.2 on unless it
/// counts.
static LEAVES_QUEUES_PLAIN: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// An intercept queue that waits for the SDK to ask for it.
    static READY: Cell<Option<*mut Queue>> = const { Cell::new(None) };
    /// The agent of the last intercept queue which this thread made, and is about to register with.
    static LATEST_AGENT: Cell<Option<Agent>> = const { Cell::new(None) };
}

pub fn lower() -> Hooks {
    Hooks {
        queue_create: Some(create_plain_below),
        intercept_create: Some(create_below),
        intercept_register: Some(register_below),
        queue_destroy: Some(destroy_below),
        ..Hooks::default()
    }
}

pub fn upper() -> Hooks {
    Hooks {
        queue_create: Some(create_above),
        queue_destroy: Some(destroy_above),
        ..Hooks::default()
    }
}

queue_create_hook!(create_above, create_through_sdk);
queue_create_hook!(create_plain_below, create_plain_for_sdk);
queue_create_hook!(create_below, create_intercept_queue_for_sdk);

fn create_plain_for_sdk(request: QueueRequest) -> Result<*mut Queue, Status> {
    SdkBackend::rocr()
        .ok_or(Status::ERROR)?
        .create_plain_queue(request)
}

fn create_intercept_queue_for_sdk(request: QueueRequest) -> Result<*mut Queue, Status> {
    LATEST_AGENT.set(Some(request.agent()));
    match READY.take() {
        Some(ready) => Ok(ready),
        None => SdkBackend::rocr()
            .ok_or(Status::ERROR)?
            .create_intercept_queue(request),
    }
}

unsafe extern "C" fn register_below(
    handle: *mut Queue,
    theirs: Interceptor,
    data: *mut c_void,
) -> Status {
    let Some(users) = SdkBackend::current().and_then(|backend| backend.counter_users) else {
        return Status::ERROR;
    };
    // SAFETY: the tool's arguments, as they are.
    unsafe { interceptors::register(users, handle, LATEST_AGENT.get(), theirs, data) }
}

unsafe extern "C" fn destroy_below(handle: *mut Queue) -> Status {
    let Some(rocr) = SdkBackend::rocr() else {
        return Status::ERROR;
    };
    // SAFETY: the caller's argument, as it is. The interceptors' data outlives the queue.
    let _data = rocr.if_live(|| unsafe { interceptors::remove(handle) });
    // SAFETY: the caller's argument, as it is.
    unsafe { rocr.destroy_queue(handle) }
}

fn create_through_sdk(request: QueueRequest) -> Result<*mut Queue, Status> {
    let (rocr, SdkEntries(theirs)) = SdkBackend::rocr()
        .zip(SdkEntries::current())
        .ok_or(Status::ERROR)?;
    let created = rocr.if_live(|| match request.is_for_a_tool() {
        true => rocr.create_plain_queue(request),
        false => rocr
            .cooperative_queues
            .create(&rocr.hsa, request, || wrap(rocr, theirs, request)),
    });
    // SAFETY: that is the entry which was in ROCr's table.
    created.unwrap_or_else(|| unsafe { request.through(rocr.hsa.queue_create) })
}

/// Has the SDK make a queue. The SDK aborts if it cannot have an intercept queue, so that is made
/// first.
///
/// Not so for the cooperative queue, which exists by now, and whose wrapper could not be destroyed
/// if it went unused.
fn wrap(rocr: &Rocr, theirs: &Functions, request: QueueRequest) -> Result<*mut Queue, Status> {
    if !request.is_cooperative() && !LEAVES_QUEUES_PLAIN.load(Ordering::Relaxed) {
        match rocr.create_intercept_queue(request) {
            Ok(ready) => READY.set(Some(ready)),
            Err(refusal) => return rocr.create_unrecorded_queue(request, refusal),
        }
    }
    // SAFETY: that is the entry which the SDK left in ROCr's table.
    let created = unsafe { request.through(theirs.queue_create) };
    if let Some(unused) = READY.take() {
        // If this fails, the process only has one idle queue more.
        // SAFETY: nothing else has seen the queue.
        let _ = unsafe { rocr.destroy_queue(unused) };
    }
    if created.is_ok_and(|handle| !interceptors::are_on(handle)) {
        LEAVES_QUEUES_PLAIN.store(true, Ordering::Relaxed);
        rocr.hip.follow(rocr.recorder, false);
        if rocr
            .policy
            .request()
            .is_some_and(|request| request.gpu_sampling.is_some())
        {
            let text = "counters are not sampled: this rocprofiler-sdk traces without intercept \
                        queues, which --pmc-interval needs; use --backend hsa";
            rocr.recorder
                .state_loss(NoticeCode::SdkWithoutInterceptQueues, text);
        }
    }
    created
}

unsafe extern "C" fn destroy_above(handle: *mut Queue) -> Status {
    let Some((rocr, SdkEntries(theirs))) = SdkBackend::rocr().zip(SdkEntries::current()) else {
        return Status::ERROR;
    };
    let live_id = || {
        let known = rocr.if_live(|| rocr.known_queues.get(handle)).flatten();
        known
            .filter(|known| !known.is_destroyed)
            .map(|known| known.id)
    };
    // SAFETY: each is given the application's queue, or the one that it stood for.
    unsafe {
        if let Some(released) = rocr
            .if_live(|| rocr.cooperative_queues.release(handle))
            .flatten()
        {
            return (rocr.hsa.queue_destroy)(released.own);
        }
        let id = live_id();
        let status = (theirs.queue_destroy)(handle);
        // Up to 1.0 the SDK only forgets the queue, and a process can have no more than 1,024.
        if id.is_some() && id == live_id() {
            destroy_below(handle)
        } else {
            status
        }
    }
}
