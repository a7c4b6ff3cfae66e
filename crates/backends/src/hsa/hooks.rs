//! The functions that replace entries in ROCr's tables. Each one calls the entry that it replaced.

use rocm::hsa::{Agent, DispatchTime, Executable, Hooks, Queue, Signal, Status};

use super::Session;
use super::queue;
use crate::rocr::queues::{Create, Request, creating};

pub fn all() -> Hooks {
    Hooks {
        queue_create: Some(queue_create),
        intercept_create: Some(intercept_create),
        queue_destroy: Some(queue_destroy),
        signal_destroy: Some(signal_destroy),
        executable_destroy: Some(executable_destroy),
        set_profiler_enabled: Some(set_profiler_enabled),
        dispatch_time: Some(dispatch_time),
        ..Hooks::default()
    }
}

creating!(queue_create, |request| create(request, |session| session
    .hsa
    .queue_create));
// Another tool gets our intercept queue, and adds its interceptor above ours.
creating!(intercept_create, |request| create(request, |session| {
    session.hsa.intercept_create
}));

fn create(request: Request, original: fn(&Session) -> Create) -> Result<*mut Queue, Status> {
    let session = Session::current().ok_or(Status::ERROR)?;
    session
        .if_live(|| queue::create(session, request))
        .unwrap_or_else(|| request.through(original(session)))
}

unsafe extern "C" fn queue_destroy(handle: *mut Queue) -> Status {
    let Some(session) = Session::current() else {
        return Status::ERROR;
    };
    let handle = session
        .if_live(|| queue::release(session, handle))
        .unwrap_or(handle);
    // SAFETY: it is the application's queue, or the one that that stood for.
    unsafe { session.destroy_queue(handle) }
}

unsafe extern "C" fn signal_destroy(signal: Signal) -> Status {
    let Some(session) = Session::current() else {
        return Status::ERROR;
    };
    session.if_live(|| session.app_signals.forget(signal));
    // SAFETY: the application's argument, as it is.
    unsafe { (session.hsa.signal_destroy)(signal) }
}

unsafe extern "C" fn executable_destroy(executable: Executable) -> Status {
    let Some(session) = Session::current() else {
        return Status::ERROR;
    };
    // First, because another thread may load code at the same address as soon as it is free.
    session.if_live(|| {
        session.kernels.forget(executable);
        session.notes.forget(executable);
    });
    // SAFETY: the application's argument, as it is.
    unsafe { (session.hsa.executable_destroy)(executable) }
}

/// Timestamps stay on in the queues that we record.
unsafe extern "C" fn set_profiler_enabled(handle: *mut Queue, enable: i32) -> Status {
    let Some(session) = Session::current() else {
        return Status::ERROR;
    };
    // SAFETY: the queue is the application's and in use, so it is not being destroyed.
    unsafe {
        let recorded = session.origins.find(handle).is_some();
        (session.hsa.set_profiler_enabled)(handle, if recorded { 1 } else { enable })
    }
}

unsafe extern "C" fn dispatch_time(
    agent: Agent,
    signal: Signal,
    time: *mut DispatchTime,
) -> Status {
    let Some(session) = Session::current() else {
        return Status::ERROR;
    };
    // SAFETY: the application's arguments, as they are. On success `time` is valid for a write.
    unsafe {
        let status = (session.hsa.dispatch_time)(agent, signal, time);
        if status == Status::SUCCESS
            && let Some(of_kernel) = session
                .if_live(|| session.app_signals.times(&session.hsa, agent, signal))
                .flatten()
        {
            time.write(of_kernel);
        }
        status
    }
}
