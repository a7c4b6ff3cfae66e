//! Calls that take a path: the driver's folders are redirected, and its devices are opened here.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;

use super::device::Device;
use super::{fail, next};
use crate::sysfs;

const REDIRECTED: [(&str, &str); 3] = [
    ("/sys/class/kfd/kfd", "kfd"),
    ("/sys/devices/virtual/kfd/kfd", "kfd"),
    ("/sys/module/amdgpu", "amdgpu"),
];

/// The path to use in place of `path`, if it is one of the driver's.
fn redirect(path: &[u8]) -> Option<CString> {
    if let Some(device) = Device::at(path) {
        return Some(if device.exists() { c"/dev/null" } else { c"" }.to_owned());
    }
    let (rest, folder) = REDIRECTED
        .iter()
        .find_map(|(prefix, folder)| Some((path.strip_prefix(prefix.as_bytes())?, folder)))?;
    CString::new([sysfs::root().join(folder).as_os_str().as_bytes(), rest].concat()).ok()
}

/// # Safety
/// `path` is null or a C string.
unsafe fn bytes<'a>(path: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if path.is_null() { b"" } else { unsafe { CStr::from_ptr(path) }.to_bytes() }
}

/// Defines functions that call the C library's with the path redirected. With `opens`, a device's
/// path gives a descriptor for it. `open`'s optional mode travels in a register either way.
macro_rules! redirecting {
    ($($name:ident($($first:ident: $first_type:ty)?; $($rest:ident: $type:ty),*) -> $result:ty $(, $opens:ident)?;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($first: $first_type,)? path: *const c_char, $($rest: $type),*) -> $result {
            // SAFETY: the arguments are those of the C function of the same name.
            unsafe {
                $(if let Some(descriptor) = $opens(bytes(path)) {
                    return descriptor;
                })?
                let redirected = redirect(bytes(path));
                let path = redirected.as_deref().map_or(path, CStr::as_ptr);
                next!($name: unsafe extern "C" fn($($first_type,)? *const c_char, $($type),*) -> $result)(
                    $($first,)? path, $($rest),*
                )
            }
        }
    )*};
}

fn opens(path: &[u8]) -> Option<c_int> {
    Device::at(path).map(|device| if device.exists() { device.open() } else { fail(libc::ENOENT) })
}

redirecting! {
    open(; flags: c_int, mode: c_uint) -> c_int, opens;
    open64(; flags: c_int, mode: c_uint) -> c_int, opens;
    __open_2(; flags: c_int) -> c_int, opens;
    __open64_2(; flags: c_int) -> c_int, opens;
    openat(folder: c_int; flags: c_int, mode: c_uint) -> c_int, opens;
    openat64(folder: c_int; flags: c_int, mode: c_uint) -> c_int, opens;
    fopen(; mode: *const c_char) -> *mut c_void;
    fopen64(; mode: *const c_char) -> *mut c_void;
    opendir(;) -> *mut c_void;
    access(; mode: c_int) -> c_int;
    stat(; out: *mut c_void) -> c_int;
    stat64(; out: *mut c_void) -> c_int;
    lstat(; out: *mut c_void) -> c_int;
    lstat64(; out: *mut c_void) -> c_int;
    fstatat(folder: c_int; out: *mut c_void, flags: c_int) -> c_int;
    fstatat64(folder: c_int; out: *mut c_void, flags: c_int) -> c_int;
    statx(folder: c_int; flags: c_int, mask: c_uint, out: *mut c_void) -> c_int;
    __xstat(version: c_int; out: *mut c_void) -> c_int;
    __xstat64(version: c_int; out: *mut c_void) -> c_int;
    __lxstat(version: c_int; out: *mut c_void) -> c_int;
    __lxstat64(version: c_int; out: *mut c_void) -> c_int;
}
