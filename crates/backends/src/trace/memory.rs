//! Allocations and frees.

use std::ffi::c_void;

use rocm::hsa::{Hooks, Pool, Status};
use shard::{Domain, EventKind, Place};

use crate::context::calls::{self, OpenEvent};
use crate::context::streams;
use crate::process::state::Part;
use crate::trace::owners;
use crate::trace::tracer::Tracer;

pub fn hooks() -> Hooks {
    Hooks {
        memory_allocate: Some(memory_allocate),
        pool_allocate: Some(pool_allocate),
        virtual_create: Some(virtual_create),
        memory_free: Some(memory_free),
        pool_free: Some(pool_free),
        virtual_release: Some(virtual_release),
        ..Hooks::default()
    }
}

/// Makes a call and records it. `from` is the pool and size of an allocation, and `None` for a
/// free.
///
/// `call` returns its status, and the address or, for virtual memory, the handle that it is about.
fn traced(
    from: Option<(Pool, usize)>,
    is_virtual: bool,
    call: impl FnOnce(&Tracer) -> (Status, u64),
) -> Status {
    let Some(tracer) = Tracer::current() else {
        return Status::ERROR;
    };
    let open = tracer
        .rocr
        .if_live(|| {
            calls::is_recording(Domain::Allocation).then(|| OpenEvent::within(calls::innermost()))
        })
        .flatten();
    let (status, address) = call(tracer);
    if let Some((pool, _)) = from.filter(|_| is_virtual && status == Status::SUCCESS) {
        owners::note_handle(tracer, address, Some(pool));
    }
    if let Some(open) = open.filter(|_| status == Status::SUCCESS) {
        tracer.rocr.if_live(|| {
            let place = Place {
                node: from.and_then(|(pool, _)| tracer.node_with(pool)),
                address,
            };
            let bytes = from.map_or(0, |(_, bytes)| bytes as u64);
            let stream = streams::current().map(streams::id);
            open.finish(EventKind::Allocation {
                is_free: from.is_none(),
                is_virtual,
                place,
                bytes,
                stream,
            });
        });
    }
    status
}

/// # Safety
/// `place` was given for the result to a call that returned `status`.
unsafe fn with_result(status: Status, place: *mut u64) -> (Status, u64) {
    match status {
        // SAFETY: the caller's promise, and ROCr has written there since it succeeded.
        Status::SUCCESS => (status, unsafe { place.read() }),
        _ => (status, 0),
    }
}

unsafe extern "C" fn memory_allocate(
    region: Pool,
    bytes: usize,
    memory: *mut *mut c_void,
) -> Status {
    // SAFETY: the application's arguments, as they are.
    traced(Some((region, bytes)), false, |tracer| unsafe {
        with_result(
            (tracer.next.memory_allocate)(region, bytes, memory),
            memory.cast(),
        )
    })
}

unsafe extern "C" fn pool_allocate(
    pool: Pool,
    bytes: usize,
    flags: u32,
    memory: *mut *mut c_void,
) -> Status {
    // SAFETY: the application's arguments, as they are.
    traced(Some((pool, bytes)), false, |tracer| unsafe {
        with_result(
            (tracer.next.pool_allocate)(pool, bytes, flags, memory),
            memory.cast(),
        )
    })
}

unsafe extern "C" fn virtual_create(
    pool: Pool,
    bytes: usize,
    kind: u32,
    flags: u64,
    handle: *mut u64,
) -> Status {
    // SAFETY: the application's arguments, as they are.
    traced(Some((pool, bytes)), true, |tracer| unsafe {
        with_result(
            (tracer.next.virtual_create)(pool, bytes, kind, flags, handle),
            handle,
        )
    })
}

unsafe extern "C" fn memory_free(memory: *mut c_void) -> Status {
    traced(None, false, |tracer| {
        // SAFETY: the application's argument, as it is.
        (unsafe { (tracer.next.memory_free)(memory) }, memory as u64)
    })
}

unsafe extern "C" fn pool_free(memory: *mut c_void) -> Status {
    traced(None, false, |tracer| {
        // SAFETY: the application's argument, as it is.
        (unsafe { (tracer.next.pool_free)(memory) }, memory as u64)
    })
}

unsafe extern "C" fn virtual_release(handle: u64) -> Status {
    traced(None, true, |tracer| {
        // Once it is released, another thread may be given the same handle.
        owners::note_handle(tracer, handle, None);
        // SAFETY: the application's argument, as it is.
        (unsafe { (tracer.next.virtual_release)(handle) }, handle)
    })
}
