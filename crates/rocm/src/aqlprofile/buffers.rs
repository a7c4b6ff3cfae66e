//! The memory that aqlprofile asks for while it builds packets.

use std::ffi::c_void;

use crate::hsa::{self, Functions, HostPools, Status};

const HINT_UNCACHED: u32 = 2;

pub struct Buffers<'a> {
    pub hsa: &'a Functions,
    pub gpu: hsa::Agent,
    pub pools: HostPools,
    pub results: *mut [u64],
}

pub unsafe extern "C" fn allocate(
    memory: *mut *mut c_void,
    size: u64,
    flags: u32,
    buffers: *mut c_void,
) -> Status {
    // SAFETY: aqlprofile passes a place for the result, and the `Buffers` that it was given.
    let (memory, buffers) = unsafe { (&mut *memory, &mut *buffers.cast::<Buffers>()) };
    let is_results = (flags >> 2) & 0x3f == HINT_UNCACHED;
    let pool = if is_results {
        buffers.pools.results
    } else {
        buffers.pools.commands
    };
    match buffers
        .hsa
        .allocate_for(buffers.gpu, pool, size.max(1) as usize)
    {
        Ok(allocated) => *memory = allocated,
        Err(status) => return status,
    }
    if is_results {
        buffers.results =
            std::ptr::slice_from_raw_parts_mut(memory.cast(), size as usize / size_of::<u64>());
    }
    Status::SUCCESS
}

/// aqlprofile frees during `exit`, when ROCr may be gone. ROCr reclaims the memory itself.
pub extern "C" fn free(_: *mut c_void, _: *mut c_void) {}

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
