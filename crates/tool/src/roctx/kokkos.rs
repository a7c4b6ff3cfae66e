//! Kokkos's tool interface, whose kernels and regions become ROCTx ranges. Kokkos uses it only for
//! `--kokkos-trace`.

use std::ffi::c_char;

use backends::ranges::RangeId;
use backends::{ForkSafeMutex, contained, ranges};

use crate::roctx::message::text;

/// Sections' names, by their ids.
static SECTIONS: ForkSafeMutex<Vec<Vec<u8>>> = ForkSafeMutex::new(Vec::new());

fn section(id: u32) -> RangeId {
    RangeId {
        library: (&raw const SECTIONS).addr(),
        id: id.into(),
    }
}

/// Defines pairs of callbacks that push and pop a range.
macro_rules! nesting {
    ($($begin:ident $end:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $begin(name: *const c_char) {
            // SAFETY: Kokkos passes a C string first. What follows it is not needed.
            contained(|| ranges::push(unsafe { text(name) }));
        }

        #[unsafe(no_mangle)]
        extern "C" fn $end() {
            contained(ranges::pop);
        }
    )*};
}

nesting! {
    kokkosp_begin_parallel_for kokkosp_end_parallel_for;
    kokkosp_begin_parallel_reduce kokkosp_end_parallel_reduce;
    kokkosp_begin_parallel_scan kokkosp_end_parallel_scan;
    kokkosp_begin_fence kokkosp_end_fence;
    kokkosp_push_profile_region kokkosp_pop_profile_region;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_profile_event(name: *const c_char) {
    // SAFETY: Kokkos passes a C string.
    contained(|| ranges::mark(unsafe { text(name) }));
}

/// Left to itself, Kokkos would fence around every kernel for a tool.
#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_request_tool_settings(_: u32, needs_fences: *mut bool) {
    // SAFETY: Kokkos passes its settings, which start with that flag.
    unsafe { needs_fences.write(false) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_create_profile_section(name: *const c_char, id: *mut u32) {
    let mut sections = SECTIONS.lock();
    // SAFETY: Kokkos passes a C string, and a place for the id.
    unsafe {
        id.write(sections.len() as u32);
        sections.push(text(name).to_vec());
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_start_profile_section(id: u32) {
    contained(|| {
        let name = SECTIONS.lock().get(id as usize).cloned();
        name.map(|name| ranges::start(section(id), &name))
    });
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_stop_profile_section(id: u32) {
    contained(|| ranges::stop(section(id)));
}
