//! The tool library. It lives in someone else's process, so it only appends raw facts to a shard.
//!
//! It never aborts, unwinds into C, handles a signal or prints to stdout, and it does nothing until
//! a GPU runtime starts.

mod ending;
mod hsa;
mod recorder;

use std::ffi::{c_char, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// ROCr calls `OnLoad` in every loaded library that has this symbol, so `HSA_TOOLS_LIB` stays the user's.
#[unsafe(no_mangle)]
static HSA_AMD_TOOL_PRIORITY: u32 = 25;

/// Called by ROCr inside `hsa_init`.
#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(
    table: *mut c_void,
    _version: u64,
    _failures: u64,
    _names: *const *const c_char,
) -> bool {
    // SAFETY: ROCr passes its function tables, and no other thread can use it yet.
    contained(|| unsafe { hsa::start(table.cast()) }).unwrap_or(false)
}

/// Called by ROCr inside the last `hsa_shut_down`.
#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    contained(hsa::stop);
}

/// Runs our code on behalf of C. A panic ends here, and the recorder's hook has noted it.
fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
