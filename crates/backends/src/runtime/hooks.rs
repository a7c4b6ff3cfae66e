//! The entries of ROCr's tables that both backends replace. Each calls the entry that it replaced.

use std::sync::atomic::Ordering;

use rocm::hsa::{ApiTable, Executable, Hooks, Pool, Queue, Signal, Status};

use crate::process::ending;
use crate::process::state::{Part, tell_parts};
use crate::record::recorder::Recorder;
use crate::runtime::error::FollowError;
use crate::runtime::rocr::Rocr;

/// Begins to follow a ROCr that is starting.
///
/// # Safety
/// No other thread is calling ROCr.
pub unsafe fn follow(
    table: &mut ApiTable,
    recorder: &'static Recorder,
) -> Result<&'static Rocr, FollowError> {
    let rocr = Rocr::begin(table, recorder)?;
    // SAFETY: the caller's promise, and each hook calls the function that it replaces.
    unsafe { table.install(&all()) };
    Ok(rocr)
}

fn all() -> Hooks {
    Hooks {
        init: Some(init),
        shut_down: Some(shut_down),
        executable_destroy: Some(executable_destroy),
        soft_queue_create: Some(soft_queue_create),
        signal_store: Some(signal_store),
        signal_store_relaxed: Some(signal_store_relaxed),
        cas_write_index_acq_rel: Some(cas_write_index_acq_rel),
        cas_write_index_acquire: Some(cas_write_index_acquire),
        cas_write_index_relaxed: Some(cas_write_index_relaxed),
        cas_write_index_release: Some(cas_write_index_release),
        add_write_index_acq_rel: Some(add_write_index_acq_rel),
        add_write_index_acquire: Some(add_write_index_acquire),
        add_write_index_relaxed: Some(add_write_index_relaxed),
        add_write_index_release: Some(add_write_index_release),
        ..Hooks::default()
    }
}

unsafe extern "C" fn init() -> Status {
    let Some(rocr) = Rocr::current() else {
        return Status::ERROR;
    };
    // SAFETY: it takes no arguments.
    let status = unsafe { (rocr.hsa.init)() };
    rocr.references
        .fetch_add((status == Status::SUCCESS).into(), Ordering::Relaxed);
    status
}

/// By the time ROCr 7.2 calls `OnUnload` it no longer converts times, so the last ones are taken
/// here.
unsafe extern "C" fn shut_down() -> Status {
    let Some(rocr) = Rocr::current() else {
        return Status::ERROR;
    };
    if rocr.references.fetch_sub(1, Ordering::Relaxed) <= 1 {
        ending::drain();
        rocr.if_live(|| tell_parts(|part| part.before_runtime_shuts_down()));
    }
    // SAFETY: it takes no arguments.
    unsafe { (rocr.hsa.shut_down)() }
}

/// The hsa backend replaces this hook with its own.
unsafe extern "C" fn executable_destroy(executable: Executable) -> Status {
    let Some(rocr) = Rocr::current() else {
        return Status::ERROR;
    };
    rocr.if_live(|| rocr.code_objects.forget(executable));
    // SAFETY: the caller's argument, as it is.
    unsafe { (rocr.hsa.executable_destroy)(executable) }
}

/// A soft queue is read by the application itself, and never by a GPU.
unsafe extern "C" fn soft_queue_create(
    region: Pool,
    size: u32,
    kind: u32,
    features: u32,
    doorbell: Signal,
    queue: *mut *mut Queue,
) -> Status {
    let Some(rocr) = Rocr::current() else {
        return Status::ERROR;
    };
    // SAFETY: the application's arguments, as they are. On success `queue` points to the new queue.
    unsafe {
        let status = (rocr.hsa.soft_queue_create)(region, size, kind, features, doorbell, queue);
        if status == Status::SUCCESS {
            rocr.if_live(|| rocr.know_queue(queue.read(), None));
        }
        status
    }
}

/// Ringing the doorbell of a hardware queue goes round every interceptor, so these check that the
/// queue is known.
macro_rules! signal_store_hooks {
    ($($name:ident),*) => {$(
        pub unsafe extern "C" fn $name(signal: Signal, value: i64) {
            let Some(rocr) = Rocr::current() else { return };
            // SAFETY: the application's arguments, as they are. A doorbell lives as long as its
            // queue.
            unsafe {
                let check = |queue| rocr.check_queue_is_known(queue);
                rocr.if_live(|| signal.hardware_queue().map(check));
                (rocr.hsa.$name)(signal, value)
            }
        }
    )*};
}
signal_store_hooks!(signal_store, signal_store_relaxed);

/// Packets are reserved by the thread that submits them, but may reach us on any other.
///
/// # Safety
/// The queue is live.
#[inline]
unsafe fn note_reserved(rocr: &Rocr, handle: *const Queue, first: u64, count: u64) {
    // SAFETY: the caller's promise.
    rocr.if_live(|| unsafe {
        match rocr.origins.find(handle) {
            Some(origins) => origins.reserve(first..first.saturating_add(count), || {
                (rocr.hsa.load_read_index)(handle)
            }),
            None => rocr.check_queue_is_known(handle),
        }
    });
}

macro_rules! add_write_index_hooks {
    ($($name:ident),*) => {$(
        unsafe extern "C" fn $name(handle: *const Queue, count: u64) -> u64 {
            let Some(rocr) = Rocr::current() else { return 0 };
            // SAFETY: the application's arguments, as they are.
            let first = unsafe { (rocr.hsa.$name)(handle, count) };
            // SAFETY: an application does not destroy a queue while it writes to it.
            unsafe { note_reserved(rocr, handle, first, count) };
            first
        }
    )*};
}
add_write_index_hooks!(
    add_write_index_acq_rel,
    add_write_index_acquire,
    add_write_index_relaxed,
    add_write_index_release
);

macro_rules! cas_write_index_hooks {
    ($($name:ident),*) => {$(
        unsafe extern "C" fn $name(handle: *const Queue, expected: u64, new: u64) -> u64 {
            let Some(rocr) = Rocr::current() else { return 0 };
            // SAFETY: the application's arguments, as they are, and it does not destroy a queue
            // while it writes to it.
            unsafe {
                let found = (rocr.hsa.$name)(handle, expected, new);
                if found == expected {
                    note_reserved(rocr, handle, expected, new.saturating_sub(expected));
                }
                found
            }
        }
    )*};
}
cas_write_index_hooks!(
    cas_write_index_acq_rel,
    cas_write_index_acquire,
    cas_write_index_relaxed,
    cas_write_index_release
);
