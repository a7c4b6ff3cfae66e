//! The C library and libdrm functions through which ROCm reaches the driver.

mod device;
mod drm;
mod paths;

use std::ffi::c_int;

/// The next definition of a C function, looked up once.
macro_rules! next {
    ($name:ident: $type:ty) => {{
        use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
        static ADDRESS: AtomicUsize = AtomicUsize::new(0);
        if ADDRESS.load(Relaxed) == 0 {
            let name = concat!(stringify!($name), "\0").as_ptr().cast();
            let mut found = libc::dlsym(libc::RTLD_NEXT, name);
            if found.is_null() {
                // Functions that glibc keeps only for old programs have no default version.
                found = libc::dlvsym(libc::RTLD_NEXT, name, c"GLIBC_2.2.5".as_ptr());
            }
            ADDRESS.store(found as usize, Relaxed);
        }
        std::mem::transmute::<usize, $type>(ADDRESS.load(Relaxed))
    }};
}
use next;

fn fail(errno: c_int) -> c_int {
    // SAFETY: the C library gives each thread a valid errno.
    unsafe { *libc::__errno_location() = errno };
    -1
}
