//! The functions that replace entries in ROCr's tables. Each one calls the entry that it replaced.

use std::ffi::c_void;
use std::sync::atomic::Ordering;

use rocm::hsa::{Agent, DispatchTime, Executable, Hooks, Queue, Signal, Status};

use super::Session;
use super::queue::{self, Request};
use crate::contained;

pub fn all() -> Hooks {
    Hooks {
        init: Some(init),
        shut_down: Some(shut_down),
        queue_create: Some(queue_create),
        queue_destroy: Some(queue_destroy),
        add_write_index_acq_rel: Some(add_write_index_acq_rel),
        add_write_index_acquire: Some(add_write_index_acquire),
        add_write_index_relaxed: Some(add_write_index_relaxed),
        add_write_index_release: Some(add_write_index_release),
        signal_destroy: Some(signal_destroy),
        executable_destroy: Some(executable_destroy),
        set_profiler_enabled: Some(set_profiler_enabled),
        dispatch_time: Some(dispatch_time),
        ..Hooks::default()
    }
}

/// Runs our part of a hook, unless the session is over.
fn if_live<T>(session: &Session, work: impl FnOnce() -> T) -> Option<T> {
    if session.is_live() { contained(work) } else { None }
}

unsafe extern "C" fn init() -> Status {
    let Some(session) = Session::current() else { return Status::ERROR };
    // SAFETY: it takes no arguments.
    let status = unsafe { (session.hsa.init)() };
    session.users.fetch_add((status == Status::SUCCESS).into(), Ordering::Relaxed);
    status
}

/// By the time ROCr 7.2 calls `OnUnload` it no longer converts times, so the last ones are taken here.
unsafe extern "C" fn shut_down() -> Status {
    let Some(session) = Session::current() else { return Status::ERROR };
    if session.users.fetch_sub(1, Ordering::Relaxed) <= 1 {
        contained(super::finish);
    }
    // SAFETY: it takes no arguments.
    unsafe { (session.hsa.shut_down)() }
}

unsafe extern "C" fn queue_create(
    agent: Agent,
    size: u32,
    kind: u32,
    on_error: *mut c_void,
    data: *mut c_void,
    scratch_bytes: u32,
    lds_bytes: u32,
    queue: *mut *mut Queue,
) -> Status {
    let Some(session) = Session::current() else { return Status::ERROR };
    // SAFETY: both functions take the application's arguments as they are.
    let create = |function: queue::Create, queue| unsafe {
        function(agent, size, kind, on_error, data, scratch_bytes, lds_bytes, queue)
    };
    let request = Request { agent, kind, create: &create };
    // SAFETY: it is null, or the application's place for the result.
    let result = unsafe { queue.as_mut() };
    match result.and_then(|result| {
        if_live(session, || queue::create(session, &request).map(|handle| *result = handle))
    }) {
        Some(created) => created.err().unwrap_or(Status::SUCCESS),
        None => create(session.hsa.queue_create, queue),
    }
}

unsafe extern "C" fn queue_destroy(handle: *mut Queue) -> Status {
    let Some(session) = Session::current() else { return Status::ERROR };
    let handle = if_live(session, || queue::release(session, handle)).unwrap_or(handle);
    // SAFETY: it is the application's queue, or the one that that stood for.
    unsafe { (session.hsa.queue_destroy)(handle) }
}

/// Packets are reserved by the thread that launches them, but may reach us on any other.
macro_rules! reserving {
    ($($name:ident),*) => {$(
        unsafe extern "C" fn $name(handle: *const Queue, count: u64) -> u64 {
            let Some(session) = Session::current() else { return 0 };
            // SAFETY: the application's arguments, as they are.
            let first = unsafe { (session.hsa.$name)(handle, count) };
            // SAFETY: an application does not destroy a queue while it writes to it.
            if_live(session, || unsafe { session.queues.find(handle) }.map(|queue| queue.origins.reserve(first, count)));
            first
        }
    )*};
}
reserving!(
    add_write_index_acq_rel,
    add_write_index_acquire,
    add_write_index_relaxed,
    add_write_index_release
);

unsafe extern "C" fn signal_destroy(signal: Signal) -> Status {
    let Some(session) = Session::current() else { return Status::ERROR };
    if_live(session, || session.app_signals.forget(signal));
    // SAFETY: the application's argument, as it is.
    unsafe { (session.hsa.signal_destroy)(signal) }
}

unsafe extern "C" fn executable_destroy(executable: Executable) -> Status {
    let Some(session) = Session::current() else { return Status::ERROR };
    // First, because another thread may load code at the same address as soon as it is free.
    if_live(session, || session.kernels.forget(executable));
    // SAFETY: the application's argument, as it is.
    unsafe { (session.hsa.executable_destroy)(executable) }
}

/// Timestamps stay on in the queues that we record.
unsafe extern "C" fn set_profiler_enabled(handle: *mut Queue, enable: i32) -> Status {
    let Some(session) = Session::current() else { return Status::ERROR };
    // SAFETY: the queue is the application's and in use, so it is not being destroyed.
    unsafe {
        let recorded = session.queues.find(handle).is_some();
        (session.hsa.set_profiler_enabled)(handle, if recorded { 1 } else { enable })
    }
}

unsafe extern "C" fn dispatch_time(
    agent: Agent,
    signal: Signal,
    time: *mut DispatchTime,
) -> Status {
    let Some(session) = Session::current() else { return Status::ERROR };
    // SAFETY: the application's arguments, as they are. On success `time` is valid for a write.
    unsafe {
        let status = (session.hsa.dispatch_time)(agent, signal, time);
        if status == Status::SUCCESS
            && let Some(of_kernel) =
                if_live(session, || session.app_signals.times(&session.hsa, agent, signal))
                    .flatten()
        {
            time.write(of_kernel);
        }
        status
    }
}
