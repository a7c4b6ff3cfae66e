//! The `exec` family. Each may fail and return, so our functions call the C library's, and do not
//! jump to it as our others do.

use std::ffi::{c_char, c_int};

use backends::ending::around_exec;

use crate::interpose::Original;

type Path = *const c_char;
type Words = *const *const c_char;

/// Calls the C library's function, with the recording brought to an end for as long as that takes.
macro_rules! call {
    ($original:ident($($argument:ident: $type:ty),*)) => {{
        // SAFETY: the address is that of the C library's function with these parameters, and the
        // arguments are the caller's.
        around_exec(|| unsafe {
            let original: Option<unsafe extern "C" fn($($type),*) -> c_int> =
                std::mem::transmute($original.resolve());
            original.map_or_else(missing, |original| original($($argument),*))
        })
    }};
}

/// Defines each function with its [`Original`].
macro_rules! wrap {
    ($($function:ident($($argument:ident: $type:ty),*) $original:ident $name:literal;)*) => {
        $(
            static $original: Original = Original::new($name);

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $function($($argument: $type),*) -> c_int {
                call!($original($($argument: $type),*))
            }
        )*

        /// `dlsym` is not safe in a signal handler, so this is called while the process starts.
        pub fn resolve_all() {
            $($original.resolve();)*
        }
    };
}

wrap! {
    execv(path: Path, words: Words) EXECV c"execv";
    execve(path: Path, words: Words, variables: Words) EXECVE c"execve";
    execvp(name: Path, words: Words) EXECVP c"execvp";
    execvpe(name: Path, words: Words, variables: Words) EXECVPE c"execvpe";
    fexecve(file: c_int, words: Words, variables: Words) FEXECVE c"fexecve";
}

/// The result of a function that the C library lacks.
fn missing() -> c_int {
    nix::errno::Errno::ENOSYS.set();
    -1
}

/// glibc has `execveat` only from 2.34, where it is just the system call.
#[unsafe(no_mangle)]
unsafe extern "C" fn execveat(
    folder: c_int,
    path: Path,
    words: Words,
    variables: Words,
    flags: c_int,
) -> c_int {
    // SAFETY: the caller's arguments, as they are.
    around_exec(|| unsafe {
        libc::syscall(libc::SYS_execveat, folder, path, words, variables, flags) as c_int
    })
}

/// Defines a variadic function that passes all its arguments but the first to `$target` as an
/// array.
macro_rules! gather {
    ($($function:ident $target:ident;)*) => {$(
        // SAFETY: the five arguments in registers are pushed where the return address was, so that
        // those on the stack follow them. Pushing that address again aligns the stack for the call,
        // and it is put back afterwards.
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "pop r11",
                ".cfi_adjust_cfa_offset -8",
                ".cfi_register rip, r11",
                "push r9; push r8; push rcx; push rdx; push rsi",
                "mov rsi, rsp",
                "push r11",
                ".cfi_adjust_cfa_offset 48",
                ".cfi_offset rip, -48",
                "call {target}",
                "mov r11, [rsp]",
                "mov [rsp + 40], r11",
                "add rsp, 40",
                ".cfi_adjust_cfa_offset -40",
                ".cfi_offset rip, -8",
                "ret",
                ".cfi_endproc",
                target = sym $target,
            )
        }
    )*};
}

gather! {
    execl with_path;
    execlp with_name;
    execle with_variables;
}

unsafe extern "C" fn with_path(path: Path, words: Words) -> c_int {
    call!(EXECV(path: Path, words: Words))
}

unsafe extern "C" fn with_name(name: Path, words: Words) -> c_int {
    call!(EXECVP(name: Path, words: Words))
}

unsafe extern "C" fn with_variables(path: Path, words: Words) -> c_int {
    // SAFETY: the caller of `execle` ends its words with null, and passes the environment after
    // that.
    let variables = unsafe {
        let count = (0..)
            .take_while(|index| !words.add(*index).read().is_null())
            .count();
        words.add(count + 1).cast::<Words>().read()
    };
    call!(EXECVE(path: Path, words: Words, variables: Words))
}
