//! ROCr, the HSA runtime, as a tool sees it: through the function tables that `OnLoad` is given.
//!
//! Handles are plain numbers. As in C, one is good from the call that returns it to the call that
//! destroys it, and ROCr checks what it can.

mod agents;
mod api;
mod loader;
mod packet;
mod queue;
mod table;

use std::ffi::c_void;
use std::fmt;
use std::path::Path;

use crate::libraries;

pub use agents::{GpuAgent, HostPools, Owner};
pub use api::{Api, ScratchAllocated, ScratchEvent};
pub use loader::{LoadedCode, Loader};
pub use packet::{Dispatch, Packet, PacketKind};
pub use queue::{COOPERATIVE_QUEUE, Queue};
pub use table::{ApiTable, Functions, Hooks};

pub const LIBRARY: &str = "libhsa-runtime64";
pub const FILE_NAMES: [&str; 2] = ["libhsa-runtime64.so.1", "libhsa-runtime64.so"];

/// Loads and starts the ROCr at `path`, for the rest of the process.
pub fn start(path: &Path) -> Result<(), String> {
    let library = libraries::load_for_good(path, libc::RTLD_NOW | libc::RTLD_GLOBAL)?;
    // SAFETY: the type is that of hsa.h.
    let status =
        unsafe { libraries::function::<unsafe extern "C" fn() -> Status>(&library, "hsa_init")?() };
    status.result().map_err(|status| format!("ROCr does not start ({status})"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(pub u32);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const ERROR: Self = Self(0x1000);
    pub const INVALID_ARGUMENT: Self = Self(0x1001);

    pub fn result(self) -> Result<(), Self> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "HSA status {:#x}", self.0)
    }
}

macro_rules! handles {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub u64);
    )*};
}
handles!(Agent, Signal, Pool, Executable, Symbol, LoadedCodeObject);

/// A dispatch's start and end on the system clock.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct DispatchTime {
    pub start: u64,
    pub end: u64,
}

/// `hsa_pitched_ptr_t`, as far as it is read.
#[repr(C)]
pub struct Pitched {
    pub base: u64,
}

/// Hands packets on to the hardware. It may be called once per call of an [`Interceptor`].
pub type PacketWriter = unsafe extern "C" fn(packets: *const Packet, count: u64);
pub type Interceptor = unsafe extern "C" fn(
    packets: *const Packet,
    count: u64,
    first_index: u64,
    data: *mut c_void,
    writer: PacketWriter,
);

/// A signal that raises no interrupt. The 4,095 interrupt events are the application's.
const GPU_ONLY: u64 = 1;
const SIGNAL_TIMESTAMPS: u64 = 32;
const TIMESTAMP_FREQUENCY: u32 = 3;

impl Functions {
    pub fn create_polled_signal(&self, value: i64) -> Result<Signal, Status> {
        let mut signal = Signal::default();
        // SAFETY: there are no consumers to point to, and `signal` is valid for the write.
        unsafe { (self.signal_create)(value, 0, std::ptr::null(), GPU_ONLY, &mut signal) }
            .result()?;
        Ok(signal)
    }

    pub fn destroy(&self, signal: Signal) {
        // SAFETY: see the module's description.
        let _ = unsafe { (self.signal_destroy)(signal) };
    }

    pub fn load(&self, signal: Signal) -> i64 {
        // SAFETY: see the module's description.
        unsafe { (self.signal_load)(signal) }
    }

    pub fn store(&self, signal: Signal, value: i64) {
        // SAFETY: see the module's description.
        unsafe { (self.signal_store)(signal, value) }
    }

    /// The times that the GPU left in a completion signal. ROCr corrects for clock drift.
    pub fn times(&self, agent: Agent, signal: Signal) -> Result<DispatchTime, Status> {
        let mut time = DispatchTime::default();
        // SAFETY: see the module's description; `time` is valid for the write.
        unsafe { (self.dispatch_time)(agent, signal, &mut time) }.result()?;
        Ok(time)
    }

    /// Gives one signal the timestamps that the GPU left in another.
    ///
    /// # Safety
    /// Both are live signals.
    pub unsafe fn copy_timestamps(&self, from: Signal, to: Signal) {
        // SAFETY: the caller's promise, and a handle is the address of an `amd_signal_t`.
        unsafe {
            ((to.0 + SIGNAL_TIMESTAMPS) as *mut [u64; 2])
                .write_volatile(((from.0 + SIGNAL_TIMESTAMPS) as *const [u64; 2]).read_volatile())
        }
    }

    /// Ticks per second of the system clock.
    pub fn timestamp_frequency(&self) -> Result<u64, Status> {
        // SAFETY: the attribute is a u64.
        unsafe { query(|value| (self.system_info)(TIMESTAMP_FREQUENCY, value)) }
    }
}

/// A time on a clock with this many ticks a second, in nanoseconds.
pub fn nanoseconds(ticks: u64, rate: u64) -> u64 {
    const PER_SECOND: u64 = 1_000_000_000;
    match rate {
        0 | PER_SECOND => ticks,
        _ => (u128::from(ticks) * u128::from(PER_SECOND) / u128::from(rate)) as u64,
    }
}

/// Calls one of HSA's `get_info` functions.
///
/// # Safety
/// `get` writes a `T`, or less.
unsafe fn query<T: Default>(get: impl FnOnce(*mut c_void) -> Status) -> Result<T, Status> {
    let mut value = T::default();
    get((&raw mut value).cast()).result()?;
    Ok(value)
}

/// The callback for HSA's `iterate` functions: `list` points to a `Vec<T>`.
unsafe extern "C" fn collect<T>(item: T, list: *mut c_void) -> Status {
    // SAFETY: every caller passes a vector that nothing else uses meanwhile.
    unsafe { &mut *list.cast::<Vec<T>>() }.push(item);
    Status::SUCCESS
}

/// The same for those that pass the executable first.
unsafe extern "C" fn collect_second<T>(_: Executable, item: T, list: *mut c_void) -> Status {
    // SAFETY: as for `collect`.
    unsafe { collect(item, list) }
}
