//! The text of a marker or a range.

use std::ffi::{CStr, c_char};

/// # Safety
/// `message` is null, or a C string that outlives the result.
pub unsafe fn text<'a>(message: *const c_char) -> &'a [u8] {
    if message.is_null() {
        return b"";
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(message) }.to_bytes()
}
