//! `dlsym`, through which Python's ctypes and programs with optional markers take ROCTx's functions from a library.
//!
//! What `RTLD_NEXT` and `RTLD_DEFAULT` find depends on who asks, which glibc tells by the return address. So every lookup
//! but that of a ROCTx function in a given library reaches the next `dlsym` by a jump, as if we were not there.
//!
//! Sanitizers and allocators look functions up before any library is initialised. Until a name is known to be ROCTx's,
//! this therefore allocates nothing, and calls nothing of the C library but its lookups.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use backends::contained;

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

// SAFETY: both arguments are restored, and three pushes keep the stack aligned for the call.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rdi; push rsi; push rax",
        ".cfi_adjust_cfa_offset 24",
        "call {route}",
        "pop rsi; pop rsi; pop rdi",
        ".cfi_adjust_cfa_offset -24",
        "jmp rax",
        ".cfi_endproc",
        route = sym route,
    )
}

/// The function that is to make a lookup.
unsafe extern "C" fn route(handle: *mut c_void, name: *const c_char) -> Dlsym {
    // Those two find the tool library's own ROCTx functions, where it comes first.
    let is_of_library = handle != libc::RTLD_DEFAULT && handle != libc::RTLD_NEXT;
    // SAFETY: the name is a C string, and nothing is read after a byte that differs.
    let has = |index: usize| unsafe { *name.add(index) } as u8 == b"roctx"[index];
    if is_of_library && has(0) && has(1) && has(2) && has(3) && has(4) {
        of_roctx
    } else {
        next()
    }
}

/// glibc's own, for our own lookups. Another tool's would make `RTLD_NEXT` search from that tool on, and find us.
fn glibc_s() -> Dlsym {
    // SAFETY: the names are C strings. Every glibc for x86-64 has that version of `dlsym`, and this library links it.
    unsafe {
        let found = libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr());
        std::mem::transmute::<*mut c_void, Dlsym>(found)
    }
}

/// The address of `name` in the libraries that are searched after this one, or 0.
pub fn after_this_library(name: &CStr) -> usize {
    // SAFETY: the name is a C string.
    let found = unsafe { glibc_s()(libc::RTLD_NEXT, name.as_ptr()) };
    // glibc must be called and not jumped to, since it goes by the return address.
    std::hint::black_box(found) as usize
}

/// The `dlsym` that the caller would have had without us. It need not be glibc's.
pub fn next() -> Dlsym {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    if NEXT.load(Relaxed) == 0 {
        NEXT.store(after_this_library(c"dlsym"), Relaxed);
    }
    // SAFETY: glibc has a `dlsym`, if no library before it does.
    unsafe { std::mem::transmute::<usize, Dlsym>(NEXT.load(Relaxed)) }
}

/// A function that the library lacks stays missing, with the loader's own error.
unsafe extern "C" fn of_roctx(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller's arguments, as they are, of which the name is a C string.
    let (found, name) = unsafe { (next()(handle, name), CStr::from_ptr(name)) };
    if found.is_null() {
        return found;
    }
    let ours = contained(|| crate::roctx::in_front_of(name, found as usize)).flatten();
    ours.map_or(found, |ours| ours as *mut c_void)
}
