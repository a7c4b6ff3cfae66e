//! ROCTx ranges, from either of AMD's two libraries.
//!
//! A program that links one reaches our functions of the same names, which pass each call on. One that
//! looks the SDK's library up at run time is reached through that library's table.

mod kokkos;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use backends::{contained, ranges};
use rocm::{libraries, roctx};

thread_local! {
    /// Set while a call is being passed on, which may come back to us through the table.
    static PASSING_ON: Cell<bool> = const { Cell::new(false) };
    /// Stands in for the library's own count, where there is no library.
    static DEPTH: Cell<c_int> = const { Cell::new(0) };
}

/// # Safety
/// `message` is null or a C string.
unsafe fn text<'a>(message: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if message.is_null() { b"" } else { unsafe { CStr::from_ptr(message) }.to_bytes() }
}

/// The library's own function, which may be in a scope that `RTLD_NEXT` does not search.
fn original(name: &CStr, cache: &AtomicUsize) -> usize {
    if cache.load(Relaxed) == 0 {
        let in_library = |prefix: &&str| {
            let library = libraries::load_for_good(
                &libraries::loaded(prefix)?,
                libc::RTLD_NOLOAD | libc::RTLD_LAZY,
            )
            .ok()?;
            // SAFETY: only the function's address is taken, and the library stays.
            unsafe { libraries::function::<usize>(&library, name.to_str().ok()?) }.ok()
        };
        // SAFETY: the name is a C string.
        let next = Some(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) } as usize)
            .filter(|address| *address != 0);
        cache.store(
            next.or_else(|| roctx::LIBRARIES.iter().find_map(in_library)).unwrap_or(0),
            Relaxed,
        );
    }
    cache.load(Relaxed)
}

/// For each function: its place in the SDK library's tables, its result without a library, and our part.
macro_rules! functions {
    ($($name:ident $symbol:literal @ $place:path: fn($($argument:ident: $type:ty),*) -> $result:ty,
        alone $alone:expr, then |$outcome:pat_param| $ours:expr;)*) => {
        $(
            #[allow(non_snake_case, reason = "it is named for its function")]
            mod $name {
                use super::*;

                pub static IN_TABLE: AtomicUsize = AtomicUsize::new(0);

                #[allow(unused_unsafe, clippy::unit_arg, reason = "the functions differ")]
                unsafe fn through(next: usize, $($argument: $type),*) -> $result {
                    let is_first = !PASSING_ON.replace(true);
                    // SAFETY: it is the library's function of this name, and the arguments are the caller's.
                    let outcome: $result = unsafe {
                        match std::mem::transmute::<usize, Option<unsafe extern "C" fn($($type),*) -> $result>>(next) {
                            Some(next) => next($($argument),*),
                            None => $alone,
                        }
                    };
                    if is_first {
                        PASSING_ON.set(false);
                        let $outcome = outcome;
                        // SAFETY: a message is null or a C string.
                        contained(|| unsafe { $ours });
                    }
                    outcome
                }

                #[unsafe(no_mangle)]
                unsafe extern "C" fn $name($($argument: $type),*) -> $result {
                    static NEXT: AtomicUsize = AtomicUsize::new(0);
                    // SAFETY: the caller's arguments, as they are.
                    unsafe { through(contained(|| original($symbol, &NEXT)).unwrap_or(0), $($argument),*) }
                }

                pub unsafe extern "C" fn from_table($($argument: $type),*) -> $result {
                    // SAFETY: the caller's arguments, as they are.
                    unsafe { through(IN_TABLE.load(Relaxed), $($argument),*) }
                }
            }
        )*

        /// Puts our functions into the tables of the SDK's ROCTx library.
        ///
        /// # Safety
        /// They are its tables, and it is still starting.
        pub unsafe fn follow(tables: &[usize]) {
            // SAFETY: the caller's promise.
            $(if let Some(entry) = unsafe { $place.entry(tables) }.filter(|_| $name::IN_TABLE.load(Relaxed) == 0) {
                $name::IN_TABLE.store(std::mem::replace(entry, $name::from_table as *const () as usize), Relaxed);
            })*
        }
    };
}

static STARTED: AtomicU64 = AtomicU64::new(0);

functions! {
    roctxMarkA c"roctxMarkA" @ roctx::MARK: fn(message: *const c_char) -> (),
        alone (), then |()| ranges::mark(text(message));
    roctxProfilerPause c"roctxProfilerPause" @ roctx::PAUSE: fn(thread: u64) -> c_int,
        alone 0, then |_| ranges::switch(false);
    roctxProfilerResume c"roctxProfilerResume" @ roctx::RESUME: fn(thread: u64) -> c_int,
        alone 0, then |_| ranges::switch(true);
    roctxRangePushA c"roctxRangePushA" @ roctx::PUSH: fn(message: *const c_char) -> c_int,
        alone DEPTH.replace(DEPTH.get() + 1), then |_| ranges::push(text(message));
    roctxRangePop c"roctxRangePop" @ roctx::POP: fn() -> c_int,
        alone DEPTH.replace((DEPTH.get() - 1).max(0)) - 1, then |_| ranges::pop();
    roctxRangeStartA c"roctxRangeStartA" @ roctx::START: fn(message: *const c_char) -> u64,
        alone STARTED.fetch_add(1, Relaxed) + 1, then |id| ranges::start(id, text(message));
    roctxRangeStop c"roctxRangeStop" @ roctx::STOP: fn(id: u64) -> (),
        alone (), then |()| ranges::stop(id);
}
