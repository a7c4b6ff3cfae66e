//! Our entries in ROCr's tables under this backend: some that the SDK calls, and some that call the SDK.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use rocm::hsa::{
    Agent, ApiTable, COOPERATIVE_QUEUE, Functions, Hooks, Interceptor, Queue, Signal, Status,
};

use super::{SESSION, guard};
use crate::rocr::Rocr;
use crate::rocr::queues::{Request, creating};

const EQUAL: u32 = 0;

/// The entries as the SDK left them.
static THEIRS: OnceLock<Functions> = OnceLock::new();

fn rocr() -> Option<&'static Rocr> {
    SESSION.get()?.rocr
}

/// Has `hand_over` give the table to the SDK, with our entries below and above the SDK's own.
///
/// # Safety
/// `table` is ROCr's, and no other thread is calling ROCr.
pub unsafe fn around(table: *mut ApiTable, hand_over: impl FnOnce() -> bool) -> bool {
    let Some(rocr) = rocr().filter(|_| THEIRS.get().is_none()) else { return hand_over() };
    let below = Hooks {
        intercept_create: Some(create_below),
        intercept_register: Some(register),
        queue_destroy: Some(destroy_below),
        signal_wait_relaxed: Some(wait),
        signal_store: Some(store),
        ..Hooks::default()
    };
    // SAFETY: the caller's promise, and each hook calls the function that it replaces.
    unsafe {
        (*table).install(&below);
        let taken = hand_over();
        if let Ok(theirs) = (*table).functions() {
            // Only the SDK's copy keeps our wait and store, unless a client traces them.
            let untraced = below
                .signal_store
                .is_some_and(|ours| std::ptr::fn_addr_eq(ours, theirs.signal_store));
            THEIRS.get_or_init(|| theirs);
            (*table).install(&Hooks {
                queue_create: Some(create_above),
                queue_destroy: Some(destroy_above),
                signal_wait_relaxed: untraced.then_some(rocr.hsa.signal_wait_relaxed),
                signal_store: untraced.then_some(rocr.hsa.signal_store),
                ..Hooks::default()
            });
        }
        taken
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

unsafe extern "C" fn destroy_below(handle: *mut Queue) -> Status {
    let Some(rocr) = rocr() else { return Status::ERROR };
    let _guard = rocr.if_live(|| guard::remove(handle));
    // SAFETY: the caller's argument, as it is.
    unsafe { (rocr.hsa.queue_destroy)(handle) }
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
        session.patience.wait_until(|| rocr.hsa.load(signal) == value);
        return value;
    }
    // SAFETY: the caller's arguments, as they are.
    unsafe { (rocr.hsa.signal_wait_relaxed)(signal, condition, value, timeout, state) }
}

/// It also stores to signals then, which a ROCr that has shut down answers by aborting.
unsafe extern "C" fn store(signal: Signal, value: i64) {
    if let Some(rocr) = rocr().filter(|rocr| rocr.is_live()) {
        rocr.hsa.store(signal, value);
    }
}

thread_local! {
    /// An intercept queue that waits for the SDK to ask for it.
    static READY: Cell<Option<*mut Queue>> = const { Cell::new(None) };
    /// That of the last intercept queue which this thread made, and is about to register with.
    static LATEST_AGENT: Cell<Option<Agent>> = const { Cell::new(None) };
}

creating!(create_above, create);
creating!(create_below, |request: Request| {
    LATEST_AGENT.set(Some(request.agent));
    READY
        .take()
        .map_or_else(|| request.through(rocr().ok_or(Status::ERROR)?.hsa.intercept_create), Ok)
});

fn create(request: Request) -> Result<*mut Queue, Status> {
    let (rocr, theirs) = rocr().zip(THEIRS.get()).ok_or(Status::ERROR)?;
    let created =
        rocr.if_live(|| rocr.cooperative.create(rocr, request, || wrap(rocr, theirs, request)));
    created.unwrap_or_else(|| request.through(rocr.hsa.queue_create))
}

/// The SDK aborts if it cannot have an intercept queue, so that is made first.
fn wrap(rocr: &Rocr, theirs: &Functions, request: Request) -> Result<*mut Queue, Status> {
    let ready = match request.through(rocr.hsa.intercept_create) {
        Ok(ready) => ready,
        Err(refusal) => return request.unrecorded(rocr, refusal),
    };
    READY.set(Some(ready));
    let created = request.through(theirs.queue_create);
    if let Some(unused) = READY.take().filter(|_| request.kind != COOPERATIVE_QUEUE) {
        // SAFETY: nothing else has seen it.
        let _ = unsafe { (rocr.hsa.queue_destroy)(unused) };
    }
    created
}

unsafe extern "C" fn destroy_above(handle: *mut Queue) -> Status {
    let Some((rocr, theirs)) = rocr().zip(THEIRS.get()) else { return Status::ERROR };
    // SAFETY: each is given the application's queue, or the one that that stood for.
    unsafe {
        if let Some(released) = rocr.if_live(|| rocr.cooperative.release(handle)).flatten() {
            return (rocr.hsa.queue_destroy)(released.own);
        }
        let status = (theirs.queue_destroy)(handle);
        // Up to 1.0 the SDK only forgets the queue, and a process can have no more than 1,024.
        if rocr.if_live(|| guard::has(handle)) == Some(true) {
            destroy_below(handle)
        } else {
            status
        }
    }
}
