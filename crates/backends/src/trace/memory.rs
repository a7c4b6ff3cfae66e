//! Allocations and frees.

use std::ffi::c_void;

use rocm::hsa::{Hooks, Pool, Status};
use shard::{Domain, EventKind, Place};

use super::calls::{self, Open};
use super::{Hooked, owners};
use crate::hip::streams;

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

/// Makes a call that gives the address, or for virtual memory the handle, that it is about. A free has no pool.
fn traced(
    from: Option<(Pool, usize)>,
    is_virtual: bool,
    call: impl FnOnce(&Hooked) -> (Status, u64),
) -> Status {
    let Some(hooked) = Hooked::current() else {
        return Status::ERROR;
    };
    let open = hooked
        .rocr
        .if_live(|| {
            calls::is_recording(Domain::Allocation).then(|| Open::within(calls::innermost()))
        })
        .flatten();
    let (status, address) = call(hooked);
    if let Some((pool, _)) = from.filter(|_| is_virtual && status == Status::SUCCESS) {
        owners::note_handle(hooked, address, Some(pool));
    }
    if let Some(open) = open.filter(|_| status == Status::SUCCESS) {
        hooked.rocr.if_live(|| {
            let place = Place {
                node: from.and_then(|(pool, _)| hooked.node_with(pool)),
                address,
            };
            let (bytes, stream) = (
                from.map_or(0, |(_, bytes)| bytes as u64),
                streams::current().map(streams::id),
            );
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
/// `place` is that of a call that returned `status`.
unsafe fn with_result(status: Status, place: *mut u64) -> (Status, u64) {
    // SAFETY: the caller's promise, and ROCr has written there if it succeeded.
    (
        status,
        if status == Status::SUCCESS {
            unsafe { place.read() }
        } else {
            0
        },
    )
}

unsafe extern "C" fn memory_allocate(
    region: Pool,
    bytes: usize,
    memory: *mut *mut c_void,
) -> Status {
    // SAFETY: the application's arguments, as they are.
    traced(Some((region, bytes)), false, |it| unsafe {
        with_result(
            (it.next.memory_allocate)(region, bytes, memory),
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
    traced(Some((pool, bytes)), false, |it| unsafe {
        with_result(
            (it.next.pool_allocate)(pool, bytes, flags, memory),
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
    traced(Some((pool, bytes)), true, |it| unsafe {
        with_result(
            (it.next.virtual_create)(pool, bytes, kind, flags, handle),
            handle,
        )
    })
}

unsafe extern "C" fn memory_free(memory: *mut c_void) -> Status {
    // SAFETY: the application's argument, as it is.
    traced(None, false, |it| {
        (unsafe { (it.next.memory_free)(memory) }, memory as u64)
    })
}

unsafe extern "C" fn pool_free(memory: *mut c_void) -> Status {
    // SAFETY: the application's argument, as it is.
    traced(None, false, |it| {
        (unsafe { (it.next.pool_free)(memory) }, memory as u64)
    })
}

unsafe extern "C" fn virtual_release(handle: u64) -> Status {
    traced(None, true, |it| {
        // Once it is released, another thread may be given the same handle.
        owners::note_handle(it, handle, None);
        // SAFETY: the application's argument, as it is.
        (unsafe { (it.next.virtual_release)(handle) }, handle)
    })
}
