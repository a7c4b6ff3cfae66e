//! What a GPU's render node tells, and the KFD topology does not: its product name and which
//! compute units it has.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::{File, OpenOptions};
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

use libloading::os::unix::Library;

use crate::declare::{constants, structs};
use crate::libraries::load::function;

type Initialize = unsafe extern "C" fn(c_int, *mut u32, *mut u32, *mut *mut c_void) -> c_int;
type MarketingName = unsafe extern "C" fn(*mut c_void) -> *const c_char;
type Deinitialize = unsafe extern "C" fn(*mut c_void) -> c_int;

structs! {
    struct Query: Drm("drm_amdgpu_info"), size Equal {
        answer: *mut DeviceInfo = "return_pointer",
        size: u32 = "return_size",
        what: u32 = "query",
        _details: [u32; 4],
    }

    #[derive(Default)]
    struct DeviceInfo: Drm("drm_amdgpu_info_device"), size AtMost {
        _before: [u32; 14],
        cu_bitmap: CuBitmap = "cu_bitmap",
    }
}

constants! {
    const INFO: libc::Ioctl = libc::_IOW::<Query>(b'd' as u32, 0x45)
        => Drm("DRM_IOCTL_AMDGPU_INFO");
    const DEVICE_INFO: u32 = 0x16 => Drm("AMDGPU_INFO_DEV_INFO");
}

/// A word for each shader array, with a bit for each compute unit that works. Unused words are 0.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct CuBitmap([u32; 16]);

impl CuBitmap {
    /// Whether each of the GPU's `arrays` has the same compute units, numbered from 0 without a
    /// gap.
    pub fn is_regular(&self, arrays: u64) -> bool {
        let widest = self.0.into_iter().max().unwrap_or(0);
        let full = self.0.iter().filter(|word| **word == widest).count();
        widest.count_ones() == widest.trailing_ones() && full as u64 == arrays
    }
}

fn open_node(render_minor: u64) -> Option<File> {
    OpenOptions::new()
        .read(true)
        .write(true)
        .open(format!("/dev/dri/renderD{render_minor}"))
        .ok()
}

/// Which compute units a GPU has. This asks the driver itself, so that no second libdrm enters an
/// application whose ROCm brings its own.
pub fn cu_bitmap(render_minor: u64) -> Option<CuBitmap> {
    let node = open_node(render_minor)?;
    let mut info = DeviceInfo::default();
    let size = size_of::<DeviceInfo>() as u32;
    let query = Query {
        answer: &raw mut info,
        size,
        what: DEVICE_INFO,
        _details: [0; 4],
    };
    // SAFETY: the driver reads the query, and writes at most `size` bytes to `info`.
    let is_answered = unsafe { libc::ioctl(node.as_raw_fd(), INFO, &raw const query) } == 0;
    Some(info.cu_bitmap).filter(|bitmap| is_answered && bitmap.0 != [0; 16])
}

/// A GPU's marketing name. `None` without libdrm, or without access to the render node.
pub fn product_name(render_minor: u64) -> Option<String> {
    let node = open_node(render_minor)?;
    // SAFETY: libdrm's initialisers are harmless, and the types are those of its amdgpu.h. The
    // name is copied before its device is released.
    unsafe {
        let _libdrm = Library::open(
            Some("libdrm_amdgpu.so.1"),
            libc::RTLD_LAZY | libc::RTLD_GLOBAL,
        );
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

#[test]
fn a_bitmap_is_regular_only_if_all_arrays_have_the_same_units_from_0() {
    let is_regular = |arrays: &[u32]| {
        let mut words = [0; 16];
        words[..arrays.len()].copy_from_slice(arrays);
        CuBitmap(words).is_regular(arrays.len() as u64)
    };
    assert!(is_regular(&[0xff, 0xff]));
    assert!(!is_regular(&[0xff, 0x3f]));
    assert!(!is_regular(&[0xfc, 0xfc]));
}
