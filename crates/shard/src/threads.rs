//! A process whose main thread has called `pthread_exit` ends with its last thread, so one of ours must not stay for ever.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

/// Linux keeps such a thread's entry, without a program.
pub fn has_main_thread_ended() -> bool {
    fs::read_link("/proc/self/exe").is_err_and(|error| error.kind() == ErrorKind::NotFound)
        && fs::exists("/proc/self/task").unwrap_or(false)
}

pub(crate) fn is_last_thread() -> bool {
    // A folder has two links, and one for each folder in it: the main thread's, and this one's.
    has_main_thread_ended() && fs::metadata("/proc/self/task").is_ok_and(|it| it.nlink() == 4)
}

#[test]
fn a_thread_is_the_last_once_the_main_one_has_ended() {
    use nix::libc;
    use nix::sys::wait::{WaitStatus, waitpid};
    use nix::unistd::{ForkResult, fork};

    // SAFETY: the child uses no lock but the C library's, which that resets, and leaves without running any handler.
    unsafe {
        let ForkResult::Parent { child } = fork().unwrap() else {
            extern "C" fn stay(_: *mut libc::c_void) -> *mut libc::c_void {
                while !is_last_thread() {
                    std::thread::yield_now();
                }
                // SAFETY: it runs no handler.
                unsafe { libc::_exit(7) }
            }
            libc::alarm(60);
            if !has_main_thread_ended() {
                libc::pthread_create(&mut 0, std::ptr::null(), stay, std::ptr::null_mut());
            }
            libc::syscall(libc::SYS_exit, 1);
            libc::abort()
        };
        assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 7)));
    }
}
