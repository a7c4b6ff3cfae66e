//! The memory that aqlprofile asks for while it builds packets.

use std::ffi::c_void;

use crate::aqlprofile::abi::{HINT_BITS, HINT_UNCACHED};
use crate::hsa::{Agent, Functions, HostPools, Status};

/// Where a pass's memory comes from, and where its results will be.
pub struct Buffers<'a> {
    pub hsa: &'a Functions,
    pub gpu: Agent,
    pub pools: HostPools,
    pub results: *mut [u64],
}

/// # Safety
/// `memory` is valid for a write, and `buffers` points to [`Buffers`] with a live agent.
pub unsafe extern "C" fn allocate(
    memory: *mut *mut c_void,
    size: u64,
    flags: u32,
    buffers: *mut c_void,
) -> Status {
    // SAFETY: the caller's promise.
    let buffers = unsafe { &mut *buffers.cast::<Buffers>() };
    let is_results = flags & HINT_BITS == HINT_UNCACHED;
    let pool = if is_results {
        buffers.pools.results
    } else {
        buffers.pools.commands
    };
    // SAFETY: the caller's promise, and the pool is one of that agent's host pools.
    let allocated = unsafe {
        buffers
            .hsa
            .allocate_for(buffers.gpu, pool, size.max(1) as usize)
    };
    Status::of(allocated.map(|allocated| {
        // SAFETY: the caller's promise.
        unsafe { memory.write(allocated) };
        if is_results {
            let words = size as usize / size_of::<u64>();
            buffers.results = std::ptr::slice_from_raw_parts_mut(allocated.cast(), words);
        }
    }))
}

/// For packets that are never sent.
///
/// # Safety
/// `memory` is valid for a write.
pub unsafe extern "C" fn allocate_on_heap(
    memory: *mut *mut c_void,
    size: u64,
    _: u32,
    _: *mut c_void,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { memory.write(libc::calloc(size.max(1) as usize, 1)) };
    Status::SUCCESS
}

/// aqlprofile frees during `exit`, when ROCr may be gone. ROCr reclaims the memory itself.
pub extern "C" fn free(_: *mut c_void, _: *mut c_void) {}

/// # Safety
/// Both pointers are valid for `size` bytes.
pub unsafe extern "C" fn copy(
    target: *mut u8,
    source: *const u8,
    size: usize,
    _: *mut c_void,
) -> Status {
    if size > 0 {
        // SAFETY: aqlprofile copies from its own memory into a buffer from `allocate`.
        unsafe { target.copy_from(source, size) };
    }
    Status::SUCCESS
}
