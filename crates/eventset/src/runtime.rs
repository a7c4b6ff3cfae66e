//! Joining ROCr as it starts, and starting it if a set is opened first.

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use backends::{attach, contained, meter};
use rocm::{hsa, libraries};

use crate::error::{Result, Status};

/// Higher than the tool library's, so that under the launcher we come above it.
#[unsafe(no_mangle)]
static HSA_AMD_TOOL_PRIORITY: u32 = 26;

static REFUSAL: OnceLock<String> = OnceLock::new();

/// An SDK gets ROCr's tables before we do, so it must be told by then to work with intercept queues.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        // SAFETY: this runs once as the library is loaded, which must be before the GPU runtime starts its threads.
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
    if let Some(Err(cause)) = contained(|| unsafe { attach::on_load_as_guest(table.cast()) }) {
        REFUSAL.get_or_init(|| format!("this ROCr cannot be followed: {cause}"));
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
    if let Some(devices) = meter::devices() {
        return Ok(devices);
    }
    // Loading one ourselves could give the process two.
    let missing = || {
        Status::Runtime.because("no GPU runtime is loaded; link HIP, or import the package that has it, before opening a set")
    };
    hsa::start(&libraries::loaded(hsa::LIBRARY).ok_or_else(missing)?)?;
    let late = "the GPU runtime started without this library. Load the library earlier, and not only in a forked child; \
                under another profiler, set HSA_TOOLS_ROCPROFILER_V1_TOOLS=1";
    meter::devices()
        .ok_or_else(|| Status::Runtime.because(REFUSAL.get().map_or(late, String::as_str)))
}
