//! The Python that runs in this process, if one does.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cpython::{Frame, Interpreter, Memory, Source};

use crate::process::readable::{PAGE, is_readable};

/// `dladdr1`'s request for the symbol's entry.
const SYMBOL_ENTRY: c_int = 1;

type IsFinalizing = unsafe extern "C" fn() -> c_int;

pub struct Python {
    /// As in `3.12.4`.
    pub version: String,
    /// `None` for a version or a build that is not known.
    interpreter: Option<Interpreter>,
    /// The code of the interpreter's loop.
    pub main_loop: Range<u64>,
    this_thread: unsafe extern "C" fn() -> u64,
    is_finalizing: IsFinalizing,
    /// Set once a whole stack has been as the layout says. Until then, every read is checked.
    is_proved: AtomicBool,
}

/// This process's memory. Without `checks`, only addresses that are surely good may be read.
struct OwnMemory {
    checks: bool,
    is_finalizing: IsFinalizing,
}

impl Memory for OwnMemory {
    #[inline]
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let start = address as usize;
        if self.checks {
            let pages = start - start % PAGE..start.checked_add(bytes.len())?;
            pages.step_by(PAGE).all(is_readable).then_some(())?;
        }
        // SAFETY: the pages can be read. Unchecked, the address is in a frame of this thread's own,
        // or in what that holds on to, and those stand still while the thread is in a launch.
        unsafe {
            bytes
                .as_mut_ptr()
                .copy_from(start as *const u8, bytes.len())
        };
        Some(())
    }

    #[inline]
    fn is_intact(&self) -> bool {
        // SAFETY: it reads one variable, and needs no lock.
        unsafe { (self.is_finalizing)() == 0 }
    }
}

fn symbol(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is a C string.
    Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }).filter(|it| !it.is_null())
}

fn extent(function: *mut c_void) -> Range<u64> {
    let (mut info, mut entry) = (MaybeUninit::uninit(), null_mut());
    // SAFETY: both places can be written, and the entry is null or a loaded library's symbol.
    let size = unsafe {
        libc::dladdr1(function, info.as_mut_ptr(), &mut entry, SYMBOL_ENTRY);
        entry
            .cast::<libc::Elf64_Sym>()
            .as_ref()
            .map_or(0, |it| it.st_size)
    };
    function as u64..function as u64 + size
}

impl Python {
    /// This takes the dynamic loader's lock, which a launch must not.
    pub fn find() -> Option<Self> {
        let finalizing = symbol(c"Py_IsFinalizing").or_else(|| symbol(c"_Py_IsFinalizing"))?;
        // SAFETY: these are the functions' types in every CPython, and none of them needs its lock.
        let (version, this_thread, is_finalizing) = unsafe {
            type Function<T> = unsafe extern "C" fn() -> T;
            let version =
                transmute::<*mut c_void, Function<*const c_char>>(symbol(c"Py_GetVersion")?);
            (
                CStr::from_ptr(version()).to_string_lossy(),
                transmute::<*mut c_void, Function<u64>>(symbol(c"PyGILState_GetThisThreadState")?),
                transmute::<*mut c_void, IsFinalizing>(finalizing),
            )
        };
        let version = version.split(' ').next()?.to_owned();
        let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
        let [runtime, code_type] = [symbol(c"_PyRuntime")?, symbol(c"PyCode_Type")?];
        let mut memory = OwnMemory {
            checks: true,
            is_finalizing,
        };
        let numbers = [numbers.next()?, numbers.next()?];
        Some(Self {
            interpreter: Interpreter::new(numbers, runtime as u64, code_type as u64, &mut memory),
            version,
            main_loop: extent(symbol(c"_PyEval_EvalFrameDefault")?),
            this_thread,
            is_finalizing,
            is_proved: AtomicBool::new(false),
        })
    }

    fn memory(&self) -> OwnMemory {
        OwnMemory {
            checks: !self.is_proved.load(Relaxed),
            is_finalizing: self.is_finalizing,
        }
    }

    /// Puts this thread's frames into `frames`, and the fingerprint of each into `fingerprints`.
    /// `None` if it has frames that cannot be read.
    #[inline]
    pub fn walk(&self, frames: &mut Vec<Frame>, fingerprints: &mut Vec<u64>) -> Option<()> {
        let memory = &mut self.memory();
        // SAFETY: it reads a variable of this thread's, and gives null if there is no state.
        let thread = unsafe { (self.this_thread)() };
        if thread == 0 || !memory.is_intact() {
            return Some(());
        }
        let interpreter = self.interpreter.as_ref()?;
        interpreter.walk(memory, thread, frames)?;
        for frame in &*frames {
            fingerprints.push(interpreter.fingerprint(memory, frame)?);
        }
        if memory.checks && !frames.is_empty() {
            self.is_proved.store(true, Relaxed);
        }
        Some(())
    }

    /// `frame` is of this thread's latest walk. The reads are checked, since this may have waited
    /// for a lock while the interpreter ended.
    pub fn source(&self, frame: &Frame) -> Option<Source> {
        let mut memory = OwnMemory {
            checks: true,
            ..self.memory()
        };
        self.interpreter?.source(&mut memory, frame)
    }

    pub fn is_ending(&self) -> bool {
        !self.memory().is_intact()
    }
}
