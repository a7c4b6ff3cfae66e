//! A GPU's product name, from libdrm. The KFD topology does not have it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::OpenOptions;
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

use libloading::os::unix::Library;

use crate::libraries::function;

type Initialize = unsafe extern "C" fn(c_int, *mut u32, *mut u32, *mut *mut c_void) -> c_int;
type MarketingName = unsafe extern "C" fn(*mut c_void) -> *const c_char;
type Deinitialize = unsafe extern "C" fn(*mut c_void) -> c_int;

/// `None` without libdrm, or without access to the render node.
pub fn product_name(render_minor: u64) -> Option<String> {
    let node = OpenOptions::new()
        .read(true)
        .write(true)
        .open(format!("/dev/dri/renderD{render_minor}"))
        .ok()?;
    // SAFETY: libdrm's initialisers are harmless, and the types are those of its amdgpu.h. The
    // name is copied before its device is released.
    unsafe {
        let _libdrm =
            Library::open(Some("libdrm_amdgpu.so.1"), libc::RTLD_LAZY | libc::RTLD_GLOBAL);
        // Bound as a linked program would bind them, so that a preloaded libdrm is the one used.
        let process = Library::this();
        let initialize: Initialize = function(&process, "amdgpu_device_initialize").ok()?;
        let marketing_name: MarketingName = function(&process, "amdgpu_get_marketing_name").ok()?;
        let deinitialize: Deinitialize = function(&process, "amdgpu_device_deinitialize").ok()?;
        let mut device = null_mut();
        if initialize(node.as_raw_fd(), &mut 0, &mut 0, &mut device) != 0 {
            return None;
        }
        let name = marketing_name(device);
        let name = (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned());
        deinitialize(device);
        name
    }
}
