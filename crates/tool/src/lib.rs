//! The tool library. It lives in someone else's process, so it only appends raw facts to a shard.
//!
//! It never aborts, unwinds into C, handles a signal or prints to stdout, and it does nothing until
//! a GPU runtime starts.

mod attach;
mod ending;
mod forks;
mod hsa;
mod interpose;
mod launch;
mod patience;
mod recorder;
mod rocr;
mod roctx;
mod sdk;
mod selection;
mod spawning;
mod threads;
mod trace;
mod window;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rocm::sdk::Tables;
use shard::clock;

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
    contained(|| unsafe { attach::on_load(table.cast()) }).unwrap_or(false)
}

/// Called by ROCr inside the last `hsa_shut_down`.
#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    contained(attach::on_unload);
}

/// Called by rocprofiler-register, which takes this library for the SDK, as each runtime starts.
///
/// `rocprofiler_configure` is never exported: seeing it, rocprofiler-register aborts if there is no SDK.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_set_api_table(
    name: *const c_char,
    version: u64,
    instance: u64,
    addresses: *const usize,
    count: u64,
) -> c_int {
    // SAFETY: it passes a runtime's name and at least one of its tables.
    let taken = contained(|| unsafe {
        let addresses = std::slice::from_raw_parts(addresses, count as usize);
        attach::on_tables(Tables { name: CStr::from_ptr(name), version, instance, addresses })
    });
    c_int::from(taken != Some(true))
}

/// Runs our code on behalf of C. A panic ends here, and the recorder's hook has noted it.
fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
