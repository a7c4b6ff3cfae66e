//! A function of a ROCTx library, to which one of ours passes its calls on.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rocm::{libraries, roctx};

use crate::next_symbol::{after_this_library, next_dlsym};

pub struct Target {
    /// 0 until a function has been found.
    address: AtomicUsize,
    /// 0 until it has been asked for.
    library: AtomicUsize,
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

    /// Where the function's library begins, or 0 if there is none.
    pub fn library(&self) -> usize {
        if self.library.load(SeqCst) == 0 && self.address() != 0 {
            let base = libraries::base_of(self.address());
            self.library.store(base.unwrap_or(0), SeqCst);
        }
        self.library.load(SeqCst)
    }

    /// Sets the target to `address`, unless it is set. Returns whether that is the target now.
    ///
    /// # Safety
    /// `address` is 0, or that of a function of the type which this target is called as.
    pub unsafe fn claim(&self, address: usize) -> bool {
        let _ = self.address.compare_exchange(0, address, SeqCst, SeqCst);
        self.address() == address
    }

    /// Sets the target to the first library's function of this name, which may be in a scope that
    /// `RTLD_NEXT` does not search.
    ///
    /// # Safety
    /// The target is called as the ROCTx function of that name.
    pub unsafe fn find(&self, name: &CStr) {
        let in_library = |prefix: &&str| {
            let library = libraries::load_for_good(
                &libraries::loaded(prefix)?,
                libc::RTLD_NOLOAD | libc::RTLD_LAZY,
            )
            .ok()?;
            // SAFETY: only the function's address is taken, and the library stays.
            unsafe { Some(next_dlsym()(library.into_raw(), name.as_ptr()) as usize) }
                .filter(|address| *address != 0)
        };
        if self.address() == 0 {
            let next = Some(after_this_library(name)).filter(|address| *address != 0);
            let found = next.or_else(|| roctx::LIBRARIES.iter().find_map(in_library));
            // SAFETY: the caller's promise.
            unsafe { self.claim(found.unwrap_or(0)) };
            // SAFETY: it only takes the message of a failed lookup, which is not the application's.
            unsafe { libc::dlerror() };
        }
    }
}
