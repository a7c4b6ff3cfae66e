//! Recording the last dispatches before the process ends, or replaces itself.
//!
//! An application's synchronise returns before the tool has seen the completion, so `exit`, `_exit`
//! and `exec` each wait for it, for a bounded time. This runs in signal handlers and after `vfork`,
//! so it takes no lock and allocates nothing.

use std::arch::naked_asm;
use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub extern "C" fn finish() {
    crate::contained(|| {
        crate::trace::in_flight::finish();
        crate::hsa::finish();
        crate::sdk::finish();
    });
}

/// Has `exit` wait before it destroys whatever was created up to now.
pub fn finish_at_exit() {
    // SAFETY: this library is preloaded, so the function stays.
    unsafe { libc::atexit(finish) };
}

/// A thread's own destructors run before any of `atexit`, with which ROCm's libraries destroy what
/// the last dispatches need.
fn finish_when_main_returns() {
    unsafe extern "C" {
        fn __cxa_thread_atexit_impl(
            destructor: extern "C" fn(),
            data: usize,
            library: *const (),
        ) -> libc::c_int;
    }
    extern "C" fn at_exit() {
        finish();
        crate::trace::calls::note_exit();
    }
    // SAFETY: the destructor ignores its argument, and any address in this library names it.
    unsafe { __cxa_thread_atexit_impl(at_exit, 0, finish as *const ()) };
}

/// And again for kernels that the application's destructors launched.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_UNLOAD: extern "C" fn() = finish;

struct Original {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Original {
    fn resolve(&self) -> usize {
        if self.address.load(Relaxed) == 0 {
            // SAFETY: the name is a C string.
            self.address.store(
                unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr()) } as usize,
                Relaxed,
            );
        }
        self.address.load(Relaxed)
    }
}

extern "C" fn finish_and_resolve(original: &Original) -> usize {
    finish();
    original.resolve()
}

/// Defines functions that finish, then jump to the C library's with their arguments untouched.
/// They are assembly because the `execl` family is variadic.
macro_rules! interpose {
    ($($function:ident $original:ident $name:literal;)*) => {
        $(
            static $original: Original = Original { name: $name, address: AtomicUsize::new(0) };

            // SAFETY: the argument registers and `al` are restored, and seven pushes keep the stack
            // aligned for the call. None of these functions takes a floating-point argument.
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $function() {
                naked_asm!(
                    "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
                    "lea rdi, [rip + {original}]",
                    "call {prepare}",
                    "mov r11, rax",
                    "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
                    "jmp r11",
                    original = sym $original,
                    prepare = sym finish_and_resolve,
                )
            }
        )*

        /// `dlsym` is not safe in a signal handler, so it is called while the process starts.
        #[used]
        #[unsafe(link_section = ".init_array")]
        static AT_LOAD: extern "C" fn() = {
            extern "C" fn resolve_all() {
                $($original.resolve();)*
                finish_when_main_returns();
            }
            resolve_all
        };
    };
}

interpose! {
    exit EXIT_IN_ORDER c"exit";
    _exit EXIT c"_exit";
    _Exit EXIT_C99 c"_Exit";
    quick_exit QUICK_EXIT c"quick_exit";
    execl EXECL c"execl";
    execle EXECLE c"execle";
    execlp EXECLP c"execlp";
    execv EXECV c"execv";
    execve EXECVE c"execve";
    execvp EXECVP c"execvp";
    execvpe EXECVPE c"execvpe";
    fexecve FEXECVE c"fexecve";
}
