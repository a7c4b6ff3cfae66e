//! Our entries in ROCr's tables under this backend: some that the SDK calls, and some that call the SDK.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{fn_addr_eq, null_mut};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use rocm::hsa::{
    Agent, ApiTable, COOPERATIVE_QUEUE, Functions, Hooks, Interceptor, PacketKind, Queue, Signal,
    SignalHandler, Status,
};
use shard::NoticeKind;

use super::{SESSION, guard, handlers};
use crate::hip;
use crate::rocr::queues::{Request, creating};
use crate::rocr::{self, Rocr, newer_queues};

const EQUAL: u32 = 0;

/// The entries as the SDK last left them. They are never freed.
static THEIRS: AtomicPtr<Functions> = AtomicPtr::new(null_mut());
/// Set once the SDK has made a queue without an intercept queue, as it does from 1.3.2 on unless it counts.
static LEAVES_QUEUES_PLAIN: AtomicBool = AtomicBool::new(false);
/// Whether kernels wait for the SDK's handlers, and only the SDK's come to [`register_handler`].
static STANDS_IN: AtomicBool = AtomicBool::new(false);

/// The ROCr that this backend was started on.
fn rocr() -> Option<&'static Rocr> {
    SESSION.get()?.rocr
}

fn theirs() -> Option<&'static Functions> {
    // SAFETY: they are never freed.
    unsafe { THEIRS.load(Ordering::Acquire).as_ref() }
}

fn below() -> Hooks {
    Hooks {
        queue_create: Some(create_plain_below),
        intercept_create: Some(create_below),
        intercept_register: Some(register),
        queue_destroy: Some(destroy_below),
        signal_wait_relaxed: Some(wait),
        signal_store: Some(store),
        async_handler: Some(register_handler),
        ..Hooks::default()
    }
}

/// Puts in the entries that the SDK is to call, if it is this ROCr's backend.
///
/// # Safety
/// No other thread is calling through `table`, which the SDK has not seen.
pub unsafe fn hook_below(table: &mut ApiTable) {
    if rocr().is_some_and(Rocr::is_live) {
        // SAFETY: the caller's promise, and each hook calls the function that it replaces.
        unsafe { table.install(&below()) };
    }
}

/// Puts in the entries that call the SDK, if it is this ROCr's backend.
///
/// # Safety
/// No other thread is calling through `table`, which is as the SDK left it.
pub unsafe fn hook_above(table: &mut ApiTable) {
    let Some((rocr, theirs)) = rocr()
        .filter(|rocr| rocr.is_live())
        .zip(table.functions().ok())
    else {
        return;
    };
    // Only the SDK's own calls need our wait, store and handlers. Where it has wrapped them, the application's come that way too.
    let below = below();
    let is_wait_ours = below
        .signal_wait_relaxed
        .is_some_and(|ours| fn_addr_eq(ours, theirs.signal_wait_relaxed));
    let is_store_ours = below
        .signal_store
        .is_some_and(|ours| fn_addr_eq(ours, theirs.signal_store));
    let is_handler_ours = below
        .async_handler
        .is_some_and(|ours| fn_addr_eq(ours, theirs.async_handler));
    STANDS_IN.store(
        is_handler_ours && !rocr.recorder.request.counters.is_empty(),
        Ordering::Relaxed,
    );
    THEIRS.store(Box::leak(Box::new(theirs)), Ordering::Release);
    // SAFETY: the caller's promise, and each hook calls the function that it replaces.
    unsafe {
        table.install(&Hooks {
            queue_create: Some(create_above),
            queue_destroy: Some(destroy_above),
            signal_wait_relaxed: is_wait_ours.then_some(rocr.hsa.signal_wait_relaxed),
            async_handler: is_handler_ours.then_some(rocr.hsa.async_handler),
            signal_store: is_store_ours.then_some(rocr::hooks::signal_store),
            ..Hooks::default()
        });
        newer_queues::hook(table, rocr);
    }
}

unsafe extern "C" fn register(
    handle: *mut Queue,
    theirs: Interceptor,
    data: *mut c_void,
) -> Status {
    // SAFETY: the tool's arguments, as they are.
    rocr().map_or(Status::ERROR, |rocr| unsafe {
        guard::register(rocr, handle, LATEST_AGENT.get(), theirs, data)
    })
}

unsafe extern "C" fn register_handler(
    signal: Signal,
    condition: u32,
    value: i64,
    handler: SignalHandler,
    data: *mut c_void,
) -> Status {
    let Some(rocr) = rocr() else {
        return Status::ERROR;
    };
    // SAFETY: the caller's arguments, as they are.
    unsafe {
        let ours = || handlers::register(rocr, signal, condition, value, handler, data);
        let status = STANDS_IN
            .load(Ordering::Relaxed)
            .then(|| rocr.if_live(ours))
            .flatten();
        status.unwrap_or_else(|| (rocr.hsa.async_handler)(signal, condition, value, handler, data))
    }
}

unsafe extern "C" fn destroy_below(handle: *mut Queue) -> Status {
    let Some(rocr) = rocr() else {
        return Status::ERROR;
    };
    let _guard = rocr.if_live(|| guard::remove(handle));
    // SAFETY: the caller's argument, as it is.
    unsafe { rocr.destroy_queue(handle) }
}

/// At exit the SDK waits for each queue to empty: without limit, and even if ROCr has freed the signal.
unsafe extern "C" fn wait(
    signal: Signal,
    condition: u32,
    value: i64,
    timeout: u64,
    state: u32,
) -> i64 {
    let Some((session, rocr)) = SESSION.get().zip(rocr().filter(|rocr| rocr.is_live())) else {
        return value;
    };
    if session.is_ending.load(Ordering::Relaxed) && (condition, timeout) == (EQUAL, u64::MAX) {
        session
            .patience
            .wait_until(|| rocr.hsa.load(signal) == value);
        return value;
    }
    // SAFETY: the caller's arguments, as they are.
    unsafe { (rocr.hsa.signal_wait_relaxed)(signal, condition, value, timeout, state) }
}

/// It also stores to signals then, which a ROCr that has shut down answers by aborting.
unsafe extern "C" fn store(signal: Signal, value: i64) {
    let Some(rocr) = rocr().filter(|rocr| rocr.is_live()) else {
        return;
    };
    // SAFETY: the caller's arguments, as they are.
    unsafe {
        if rocm::sdk::has_ended() {
            rocr.if_live(|| notice_if_kernel(rocr, signal, value));
        }
        rocr::hooks::signal_store(signal, value);
    }
}

/// States a loss if a plain queue is given a kernel. No guard of ours is there to see that the SDK does not report it.
///
/// # Safety
/// The arguments are those of a store that is about to be made.
unsafe fn notice_if_kernel(rocr: &Rocr, signal: Signal, value: i64) {
    // SAFETY: the caller's promise. A compute queue's doorbell is rung with the index of a packet that has been written.
    let is_kernel = unsafe {
        signal
            .hardware_queue()
            .filter(|queue| {
                rocr.known_queues
                    .get(*queue)
                    .is_some_and(|it| it.node.is_some())
            })
            .is_some_and(|queue| {
                matches!(
                    (*queue).packet(value as u64).kind(),
                    PacketKind::Dispatch(_)
                )
            })
    };
    if is_kernel && rocr.recorder.launch.records_dispatches() {
        super::notice_unreported_kernels(rocr.recorder);
    }
}

thread_local! {
    /// An intercept queue that waits for the SDK to ask for it.
    static READY: Cell<Option<*mut Queue>> = const { Cell::new(None) };
    /// That of the last intercept queue which this thread made, and is about to register with.
    static LATEST_AGENT: Cell<Option<Agent>> = const { Cell::new(None) };
}

creating!(create_above, create);
creating!(create_plain_below, |request| rocr()
    .ok_or(Status::ERROR)?
    .create_plain_queue(request));
creating!(create_below, |request: Request| {
    LATEST_AGENT.set(Some(request.agent));
    READY.take().map_or_else(
        || rocr().ok_or(Status::ERROR)?.create_intercept_queue(request),
        Ok,
    )
});

fn create(request: Request) -> Result<*mut Queue, Status> {
    let (rocr, theirs) = rocr().zip(theirs()).ok_or(Status::ERROR)?;
    let created = rocr.if_live(|| match request.is_for_a_tool() {
        true => rocr.create_plain_queue(request),
        false => rocr
            .cooperative
            .create(rocr, request, || wrap(rocr, theirs, request)),
    });
    created.unwrap_or_else(|| request.through(rocr.hsa.queue_create))
}

/// Has the SDK make a queue. It aborts if it cannot have an intercept queue, so that is made first.
///
/// Not so for the cooperative queue, which exists by now, and whose wrapper could not be destroyed if it went unused.
fn wrap(rocr: &Rocr, theirs: &Functions, request: Request) -> Result<*mut Queue, Status> {
    if request.kind != COOPERATIVE_QUEUE && !LEAVES_QUEUES_PLAIN.load(Ordering::Relaxed) {
        match rocr.create_intercept_queue(request) {
            Ok(ready) => READY.set(Some(ready)),
            Err(refusal) => return request.unrecorded(rocr, refusal),
        }
    }
    let created = request.through(theirs.queue_create);
    if let Some(unused) = READY.take() {
        // SAFETY: nothing else has seen it.
        let _ = unsafe { rocr.destroy_queue(unused) };
    }
    if created.is_ok_and(|handle| !guard::has(handle)) {
        LEAVES_QUEUES_PLAIN.store(true, Ordering::Relaxed);
        hip::follow(rocr, false);
        if rocr.recorder.request.device.is_some() {
            let text = "counters are not sampled: this rocprofiler-sdk traces without intercept queues, which \
                        --pmc-interval needs; use --backend hsa";
            rocr.recorder.notice(NoticeKind::Loss, text.to_owned());
        }
    }
    created
}

unsafe extern "C" fn destroy_above(handle: *mut Queue) -> Status {
    let Some((rocr, theirs)) = rocr().zip(theirs()) else {
        return Status::ERROR;
    };
    let live_id = || {
        let known = rocr.if_live(|| rocr.known_queues.get(handle)).flatten();
        known
            .filter(|known| !known.is_destroyed)
            .map(|known| known.id)
    };
    // SAFETY: each is given the application's queue, or the one that that stood for.
    unsafe {
        if let Some(released) = rocr.if_live(|| rocr.cooperative.release(handle)).flatten() {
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
