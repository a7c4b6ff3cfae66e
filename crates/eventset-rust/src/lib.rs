//! A safe interface to rocprof-rs's event sets, with which a program reads AMD GPU counters around
//! its own regions.
//!
//! ```no_run
//! use rocprof_rs_events::{Library, Mode};
//!
//! let library = Library::load()?; // before the GPU runtime starts
//! let mut set = library.open(Mode::Intercept, &["SQ_WAVES:device=0"])?;
//! set.start()?;
//! // Launch kernels.
//! println!("{} waves", set.stop()?[0]);
//! # Ok::<(), rocprof_rs_events::Error>(())
//! ```

use std::ffi::{CStr, CString, c_char, c_int};
use std::fmt;
use std::sync::OnceLock;

const FILE: &str = "librocprof_rs_eventset.so";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Counts the whole device. Kernels run as they would.
    Sampling = 0,
    /// Adds up the dispatches of the thread that starts the set. Each runs alone.
    Intercept = 1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    BadArgument,
    UnknownCounter,
    /// The counters do not fit the hardware at once.
    TooMany,
    WrongOrder,
    /// Something else is using the device's counters.
    Busy,
    /// The library or ROCm is missing, or refused.
    Runtime,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Device {
    pub arch: String,
    pub pci_address: String,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counter {
    pub name: String,
    pub description: String,
    /// Empty for a derived metric.
    pub block: String,
    /// Empty for a hardware counter.
    pub expression: String,
}

macro_rules! library {
    ($($name:ident: fn($($argument:ty),*) -> $result:ty;)*) => {
        /// The loaded library, which stays for the rest of the process.
        pub struct Library {
            $($name: unsafe extern "C" fn($($argument),*) -> $result,)*
            _file: libloading::Library,
        }

        fn load() -> Result<Library, libloading::Error> {
            // SAFETY: the library only sets an environment variable as it is loaded, and the types
            // are those of its header.
            unsafe {
                let file = libloading::Library::new(FILE)?;
                Ok(Library {
                    $($name: *file.get(concat!("rocprof_rs_", stringify!($name)))?,)*
                    _file: file,
                })
            }
        }
    };
}

library! {
    error_message: fn() -> *const c_char;
    device_count: fn(&mut u32) -> c_int;
    describe_device: fn(u32, &mut [*const c_char; 2]) -> c_int;
    counter_count: fn(u32, &mut u32) -> c_int;
    describe_counter: fn(u32, u32, &mut [*const c_char; 4]) -> c_int;
    open: fn(c_int, *const *const c_char, usize, &mut u64) -> c_int;
    start: fn(u64) -> c_int;
    read: fn(u64, *mut f64, usize) -> c_int;
    reset: fn(u64) -> c_int;
    stop: fn(u64) -> c_int;
    close: fn(u64) -> c_int;
}

/// # Safety
/// `pointer` is a C string.
unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }
        .to_string_lossy()
        .into_owned()
}

impl Library {
    /// Finds the library as the loader does, such as through `LD_LIBRARY_PATH`. This must come
    /// before the GPU runtime starts.
    pub fn load() -> Result<&'static Self, Error> {
        static LOADED: OnceLock<Result<Library, Error>> = OnceLock::new();
        let refuse = |error: libloading::Error| {
            let message =
                std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            Error {
                kind: ErrorKind::Runtime,
                message,
            }
        };
        LOADED
            .get_or_init(|| load().map_err(refuse))
            .as_ref()
            .map_err(Error::clone)
    }

    fn check(&self, status: c_int) -> Result<(), Error> {
        let kind = match status {
            0 => return Ok(()),
            1 => ErrorKind::BadArgument,
            2 => ErrorKind::UnknownCounter,
            3 => ErrorKind::TooMany,
            4 => ErrorKind::WrongOrder,
            5 => ErrorKind::Busy,
            _ => ErrorKind::Runtime,
        };
        // SAFETY: the message lasts until this thread's next call.
        let message = unsafe { text((self.error_message)()) };
        Err(Error { kind, message })
    }

    /// The machine's GPUs, as `rocprof-rs list-agents` numbers them.
    pub fn devices(&self) -> Result<Vec<Device>, Error> {
        let mut count = 0;
        let mut texts = [std::ptr::null(); 2];
        // SAFETY: each call is given a place for its result, which on success holds C strings.
        unsafe {
            self.check((self.device_count)(&mut count))?;
            let describe = |index| {
                self.check((self.describe_device)(index, &mut texts))?;
                let [arch, pci_address] = texts.map(|pointer| text(pointer));
                Ok(Device { arch, pci_address })
            };
            (0..count).map(describe).collect()
        }
    }

    /// The hardware counters and derived metrics that a set can have on `device`.
    pub fn counters(&self, device: u32) -> Result<Vec<Counter>, Error> {
        let mut count = 0;
        let mut texts = [std::ptr::null(); 4];
        // SAFETY: each call is given a place for its result, which on success holds C strings.
        unsafe {
            self.check((self.counter_count)(device, &mut count))?;
            let describe = |index| {
                self.check((self.describe_counter)(device, index, &mut texts))?;
                let [name, description, block, expression] = texts.map(|pointer| text(pointer));
                Ok(Counter {
                    name,
                    description,
                    block,
                    expression,
                })
            };
            (0..count).map(describe).collect()
        }
    }

    /// Opens a set, with names such as `TCC_HIT:device=1:instance=3`. A name needs no device if the
    /// process can use only one.
    pub fn open(&'static self, mode: Mode, names: &[&str]) -> Result<EventSet, Error> {
        let texts = names
            .iter()
            .map(|name| CString::new(*name))
            .collect::<Result<Vec<_>, _>>();
        let texts = texts.map_err(|error| Error {
            kind: ErrorKind::UnknownCounter,
            message: error.to_string(),
        })?;
        let pointers = Vec::from_iter(texts.iter().map(|text| text.as_ptr()));
        let mut handle = 0;
        // SAFETY: there are that many C strings.
        self.check(unsafe {
            (self.open)(
                mode as c_int,
                pointers.as_ptr(),
                pointers.len(),
                &mut handle,
            )
        })?;
        Ok(EventSet {
            library: self,
            handle,
            count: names.len(),
        })
    }
}

/// An open set of counters. Dropping it stops and closes it.
pub struct EventSet {
    library: &'static Library,
    handle: u64,
    count: usize,
}

impl EventSet {
    /// `function` is one of the library's that take only a set.
    fn call(&self, function: unsafe extern "C" fn(u64) -> c_int) -> Result<(), Error> {
        // SAFETY: the library checks the handle, whatever number it is.
        self.library.check(unsafe { function(self.handle) })
    }

    /// Counts from 0.
    pub fn start(&mut self) -> Result<(), Error> {
        self.call(self.library.start)
    }

    /// A value for each name, with every kernel that has ended. A metric that divides by zero is
    /// NaN.
    pub fn read(&self) -> Result<Vec<f64>, Error> {
        let mut values = vec![0.0; self.count];
        // SAFETY: there is room for that many.
        self.library.check(unsafe {
            (self.library.read)(self.handle, values.as_mut_ptr(), values.len())
        })?;
        Ok(values)
    }

    /// Sets the values back to 0.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.call(self.library.reset)
    }

    /// Returns the last values. In intercept mode, it waits for the set's dispatches.
    pub fn stop(&mut self) -> Result<Vec<f64>, Error> {
        self.call(self.library.stop).and_then(|()| self.read())
    }
}

impl Drop for EventSet {
    fn drop(&mut self) {
        // Closing fails only in a forked child, where the set is the parent's to close.
        let _ = self.call(self.library.close);
    }
}
