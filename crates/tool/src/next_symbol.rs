//! Looking up the functions that this library stands in front of.
//!
//! This may run before any library is initialised, so it allocates nothing.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// glibc's own `dlsym`, for our own lookups. Another tool's would make `RTLD_NEXT` search from that
/// tool on, and find us.
fn glibc_dlsym() -> Dlsym {
    // SAFETY: the names are C strings. Every glibc for x86-64 has that version of `dlsym`, and this
    // library links it.
    unsafe {
        let found = libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr());
        std::mem::transmute::<*mut c_void, Dlsym>(found)
    }
}

/// The address of `name` in the libraries that are searched after this one, or 0.
pub fn after_this_library(name: &CStr) -> usize {
    // SAFETY: the name is a C string.
    let found = unsafe { glibc_dlsym()(libc::RTLD_NEXT, name.as_ptr()) };
    // glibc must be called and not jumped to, since it goes by the return address.
    std::hint::black_box(found) as usize
}

/// The `dlsym` that the caller would have had without us. It need not be glibc's.
pub fn next_dlsym() -> Dlsym {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    if NEXT.load(Relaxed) == 0 {
        NEXT.store(after_this_library(c"dlsym"), Relaxed);
    }
    // SAFETY: glibc has a `dlsym`, if no library before it does.
    unsafe { std::mem::transmute::<usize, Dlsym>(NEXT.load(Relaxed)) }
}
