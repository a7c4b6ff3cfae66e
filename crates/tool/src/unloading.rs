//! Noticing that a library may have been unloaded, after which launch stacks must look at each
//! address afresh.
//!
//! The loader counts that too, but gives its count only under a lock that a `fork` can leave held.

use std::ffi::{c_int, c_void};

use crate::interpose::Original;

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(library: *mut c_void) -> c_int {
    type Close = unsafe extern "C" fn(*mut c_void) -> c_int;
    static ORIGINAL: Original = Original::new(c"dlclose");
    // Another thread may load something in its place before this one has returned.
    backends::note_unloading();
    // SAFETY: that is the function's type, glibc has it, and the argument is the caller's.
    let status = unsafe { std::mem::transmute::<usize, Close>(ORIGINAL.resolve())(library) };
    backends::note_unloading();
    status
}
