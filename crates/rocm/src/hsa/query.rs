//! Calling HSA's `get_info` and `iterate` functions.

use std::ffi::c_void;

use crate::hsa::handles::Executable;
use crate::hsa::status::Status;

/// Calls one of HSA's `get_info` functions.
///
/// # Safety
/// `get` writes a `T`, or less.
pub unsafe fn query<T: Default>(get: impl FnOnce(*mut c_void) -> Status) -> Result<T, Status> {
    let mut value = T::default();
    get((&raw mut value).cast()).result()?;
    Ok(value)
}

/// The callback for HSA's `iterate` functions.
///
/// # Safety
/// `list` points to a `Vec<T>` that nothing else uses meanwhile.
pub unsafe extern "C" fn collect<T>(item: T, list: *mut c_void) -> Status {
    // SAFETY: the caller's promise.
    unsafe { &mut *list.cast::<Vec<T>>() }.push(item);
    Status::SUCCESS
}

/// The callback for `iterate` functions that pass an executable first.
///
/// # Safety
/// As for [`collect`].
pub unsafe extern "C" fn collect_second<T>(_: Executable, item: T, list: *mut c_void) -> Status {
    // SAFETY: the caller's promise.
    unsafe { collect(item, list) }
}
