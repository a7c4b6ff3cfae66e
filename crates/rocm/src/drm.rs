//! What a GPU's render node tells, and the KFD topology does not: its product name and which compute units it has.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::{File, OpenOptions};
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

use libloading::os::unix::Library;

use crate::libraries::function;

type Initialize = unsafe extern "C" fn(c_int, *mut u32, *mut u32, *mut *mut c_void) -> c_int;
type MarketingName = unsafe extern "C" fn(*mut c_void) -> *const c_char;
type Deinitialize = unsafe extern "C" fn(*mut c_void) -> c_int;

/// `drm_amdgpu_info`.
#[repr(C)]
struct Query {
    answer: *mut DeviceInfo,
    size: u32,
    what: u32,
    details: [u32; 4],
}

/// The start of `drm_amdgpu_info_device`.
#[derive(Default)]
#[repr(C)]
struct DeviceInfo {
    before: [u32; 14],
    cu_bitmap: CuBitmap,
}

const INFO: libc::Ioctl = libc::_IOW::<Query>(b'd' as u32, 0x45);
const DEVICE_INFO: u32 = 0x16;

/// A word for each shader array, with a bit for each compute unit that works. Unused words are 0.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CuBitmap([u32; 16]);

impl CuBitmap {
    /// Whether each of the GPU's `arrays` has the same compute units, numbered from 0 without a gap.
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

/// Asks the driver itself, so that no second libdrm enters an application whose ROCm brings its own.
pub fn cu_bitmap(render_minor: u64) -> Option<CuBitmap> {
    let (node, mut info) = (open_node(render_minor)?, DeviceInfo::default());
    let size = size_of::<DeviceInfo>() as u32;
    let query = Query {
        answer: &raw mut info,
        size,
        what: DEVICE_INFO,
        details: [0; 4],
    };
    // SAFETY: the driver reads the query, and writes at most `size` bytes to `info`.
    let is_answered = unsafe { libc::ioctl(node.as_raw_fd(), INFO, &raw const query) } == 0;
    Some(info.cu_bitmap).filter(|bitmap| is_answered && bitmap.0 != [0; 16])
}

/// `None` without libdrm, or without access to the render node.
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
fn the_query_is_that_of_amdgpu_drm_h() {
    assert_eq!(
        (INFO, std::mem::offset_of!(DeviceInfo, cu_bitmap)),
        (0x4020_6445, 56)
    );
}
