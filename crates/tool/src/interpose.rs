//! Standing in front of the C library's functions, without a frame of ours on the stack.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::next_symbol::after_this_library;

/// A function of the C library that one of ours stands in front of.
pub struct Original {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Original {
    pub const fn new(name: &'static CStr) -> Self {
        Self {
            name,
            address: AtomicUsize::new(0),
        }
    }

    /// The function's address, or 0 if there is none. Only the first call looks it up.
    pub fn resolve(&self) -> usize {
        if self.address.load(Relaxed) == 0 {
            // Before 2.36, glibc's `dlsym` finds the oldest version, and `posix_spawn` and
            // `posix_spawnp` have changed.
            let address = match self.name.to_bytes().starts_with(b"posix_spawn") {
                // SAFETY: the names are C strings.
                true => unsafe {
                    libc::dlvsym(libc::RTLD_NEXT, self.name.as_ptr(), c"GLIBC_2.15".as_ptr()).addr()
                },
                false => after_this_library(self.name),
            };
            self.address.store(address, Relaxed);
        }
        self.address.load(Relaxed)
    }
}

/// Our part of an interposed call. It is given the place of the return address and the caller's
/// `rbp`, and returns the function to go on to.
pub type Prelude = extern "C" fn(&Original, *const u64, u64) -> usize;

/// Defines functions that call a [`Prelude`], then jump to the C library's with their arguments
/// untouched. They are assembly because `vfork` returns twice, and a sampled stack should not show
/// us.
macro_rules! interpose {
    ($prelude:ident: $($function:ident $original:ident $name:literal;)*) => {
        const _: $crate::interpose::Prelude = $prelude;
        $(
            static $original: Original = Original::new($name);

            // SAFETY: the argument registers and `al` are restored, and seven pushes keep the stack
            // aligned for the call. None of these functions takes a floating-point argument.
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $function() {
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
                    ".cfi_adjust_cfa_offset 56",
                    "lea rdi, [rip + {original}]",
                    "lea rsi, [rsp + 56]",
                    "mov rdx, rbp",
                    "call {prelude}",
                    "mov r11, rax",
                    "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
                    ".cfi_adjust_cfa_offset -56",
                    "jmp r11",
                    ".cfi_endproc",
                    original = sym $original,
                    prelude = sym $prelude,
                )
            }
        )*

        /// `dlsym` is not safe in a signal handler, so this is called while the process starts.
        fn resolve_all() {
            $($original.resolve();)*
        }
    };
}
pub(crate) use interpose;
