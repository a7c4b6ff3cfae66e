//! Joining ROCr as it starts, and starting it if a set is opened first.

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use backends::{FollowError, attach, contained, event_sets};
use rocm::{hsa, libraries};

use crate::error::{Error, Result};

/// Higher than the tool library's, so that under the launcher we come above it.
#[unsafe(no_mangle)]
static HSA_AMD_TOOL_PRIORITY: u32 = 26;

/// Why ROCr could not be followed, kept until a set is opened.
static REFUSAL: OnceLock<FollowError> = OnceLock::new();

/// An SDK gets ROCr's tables before we do, so it must be told by then to work with intercept
/// queues.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        // SAFETY: this runs once as the library is loaded, which must be before the GPU runtime
        // starts its threads.
        contained(|| unsafe { rocm::sdk::turn_interposition_off() });
    }
    at_load
};

/// Called by ROCr inside `hsa_init`.
#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(
    table: *mut c_void,
    _version: u64,
    _failures: u64,
    _names: *const *const c_char,
) -> bool {
    // SAFETY: ROCr passes its function tables, and no other thread can use it yet.
    if let Some(Err(cause)) = contained(|| unsafe { attach::on_load_for_event_sets(table.cast()) })
    {
        REFUSAL.get_or_init(|| cause);
    }
    true
}

/// Called by ROCr inside the last `hsa_shut_down`.
#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    contained(attach::on_unload);
}

/// The devices that this process can use.
pub fn devices() -> Result<Vec<u32>> {
    if let Some(devices) = event_sets::devices() {
        return Ok(devices);
    }
    // Loading a ROCr ourselves could give the process two.
    hsa::start(&libraries::loaded(hsa::LIBRARY).ok_or(Error::NoRuntime)?)?;
    event_sets::devices().ok_or_else(|| {
        REFUSAL
            .get()
            .cloned()
            .map_or(Error::LoadedLate, Error::NotFollowed)
    })
}
