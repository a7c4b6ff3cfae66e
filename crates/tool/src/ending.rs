//! The ways in which a process ends or replaces itself, each of which first lets the backends finish.

use backends::ending::{finish, note_exit};

use crate::interpose::{Original, interpose};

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
        note_exit();
    }
    // SAFETY: the destructor ignores its argument, and any address in this library names it.
    unsafe { __cxa_thread_atexit_impl(at_exit, 0, finish as *const ()) };
}

/// And again for kernels that the application's destructors launched.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_UNLOAD: extern "C" fn() = finish;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        resolve_all();
        finish_when_main_returns();
    }
    at_load
};

extern "C" fn finish_and_resolve(original: &Original, _: *const u64, _: u64) -> usize {
    finish();
    original.resolve()
}

interpose! {
    finish_and_resolve:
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
