//! A function of a ROCTx library, to which one of ours passes its calls on.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rocm::{libraries, roctx};

pub struct Target {
    /// 0 while there is none.
    address: AtomicUsize,
    library: AtomicUsize,
}

/// Where the library that holds `address` begins, or 0.
pub fn library_of(address: usize) -> usize {
    // SAFETY: all zeros is a valid Dl_info, and the address is only compared.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as *const c_void, &mut info);
        info.dli_fbase as usize
    }
}

impl Target {
    pub const fn new() -> Self {
        Self {
            address: AtomicUsize::new(0),
            library: AtomicUsize::new(0),
        }
    }

    pub fn address(&self) -> usize {
        self.address.load(SeqCst)
    }

    /// Where its library begins, or 0 if there is none.
    pub fn library(&self) -> usize {
        if self.library.load(SeqCst) == 0 && self.address() != 0 {
            self.library.store(library_of(self.address()), SeqCst);
        }
        self.library.load(SeqCst)
    }

    /// Makes it the function at `address`, unless it is another already. Returns whether it is that one now.
    pub fn claim(&self, address: usize) -> bool {
        let _ = self.address.compare_exchange(0, address, SeqCst, SeqCst);
        self.address() == address
    }

    /// Makes it the first library's function of this name, which may be in a scope that `RTLD_NEXT` does not search.
    pub fn find(&self, name: &CStr) {
        let in_library = |prefix: &&str| {
            let library = libraries::load_for_good(
                &libraries::loaded(prefix)?,
                libc::RTLD_NOLOAD | libc::RTLD_LAZY,
            )
            .ok()?;
            // SAFETY: only the function's address is taken, and the library stays.
            unsafe { Some(crate::lookup::next()(library.into_raw(), name.as_ptr()) as usize) }
                .filter(|address| *address != 0)
        };
        if self.address() == 0 {
            let next =
                Some(crate::lookup::after_this_library(name)).filter(|address| *address != 0);
            self.claim(
                next.or_else(|| roctx::LIBRARIES.iter().find_map(in_library))
                    .unwrap_or(0),
            );
            // SAFETY: it only takes the message of a failed lookup, which is not the application's.
            unsafe { libc::dlerror() };
        }
    }
}
