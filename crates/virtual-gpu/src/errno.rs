//! Failing as the kernel and the C library do.

use std::ffi::c_int;

/// An `errno` value on failure.
pub type Outcome = Result<(), c_int>;

/// Sets `errno`, and returns the -1 with which a C function fails.
pub fn fail(errno: c_int) -> c_int {
    // SAFETY: the C library gives each thread a valid errno.
    unsafe { *libc::__errno_location() = errno };
    -1
}
