//! ROCr, the HSA runtime, as a tool sees it: through the function tables that `OnLoad` is given.
//!
//! Handles are plain numbers. As in C, one is good from the call that returns it to the call that
//! destroys it, and ROCr checks what it can.

mod agents;
mod api;
mod batch_copy;
mod descriptor;
mod loader;
mod packet;
mod pointer;
mod queue;
mod staging;
mod table;

use std::ffi::c_void;
use std::fmt;
use std::path::Path;

use crate::libraries;

pub use agents::{GpuAgent, HostPools, Owner};
pub use api::{Api, NEWEST_RELEASE, ScratchAllocated, ScratchEvent};
pub use batch_copy::{CopyEnd, CopyOperation, Transfer};
pub use descriptor::QueueDescriptor;
pub use loader::{LoadedCode, Loader};
pub use packet::{Dispatch, Packet, PacketKind};
pub use pointer::{Memory, PointerInfo};
pub use queue::{
    COOPERATIVE_QUEUE, HIGH_PRIORITY, MULTI_PRODUCER_QUEUE, NORMAL_PRIORITY, Queue, QueueAlias,
    TOOL_QUEUE,
};
pub use staging::StagingBuffer;
pub use table::{ApiTable, Functions, Hooks};

pub const LIBRARY: &str = "libhsa-runtime64";
pub const FILE_NAMES: [&str; 2] = ["libhsa-runtime64.so.1", "libhsa-runtime64.so"];

/// Loads and starts the ROCr at `path`, for the rest of the process.
pub fn start(path: &Path) -> Result<(), String> {
    let library = libraries::load_for_good(path, libc::RTLD_NOW | libc::RTLD_GLOBAL)?;
    // SAFETY: the type is that of hsa.h.
    let status =
        unsafe { libraries::function::<unsafe extern "C" fn() -> Status>(&library, "hsa_init")?() };
    status
        .result()
        .map_err(|status| format!("ROCr does not start ({status})"))
}

/// Asks the ROCr at `path` to take more care in relating the GPU's clock to the host's, which ROCm 10.2 can.
pub fn ask_for_precise_timestamps(path: &Path) {
    let Some(library) = libraries::open_loaded(path.as_os_str()) else {
        return;
    };
    let name = "hsa_amd_enable_high_precision_timestamps";
    // SAFETY: the type is that of hsa_ext_amd.h, and the library is open meanwhile.
    unsafe {
        if let Ok(enable) = libraries::function::<unsafe extern "C" fn() -> Status>(&library, name)
        {
            let _ = enable();
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(pub u32);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const ERROR: Self = Self(0x1000);
    pub const INVALID_ARGUMENT: Self = Self(0x1001);
    pub const INVALID_QUEUE: Self = Self(0x1007);
    pub const OUT_OF_RESOURCES: Self = Self(0x1008);

    pub fn result(self) -> Result<(), Self> {
        if self == Self::SUCCESS {
            Ok(())
        } else {
            Err(self)
        }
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

/// Is given a signal's value on ROCr's event thread, and returns whether to stay registered.
pub type SignalHandler = unsafe extern "C" fn(value: i64, data: *mut c_void) -> bool;

/// Whether a signal's value meets an `hsa_signal_condition_t`.
pub fn meets_condition(value: i64, condition: u32, other: i64) -> bool {
    let outcomes = [
        value == other,
        value != other,
        value < other,
        value >= other,
    ];
    outcomes.get(condition as usize) == Some(&true)
}

/// A signal that raises no interrupt. The 4,095 interrupt events are the application's.
const GPU_ONLY: u64 = 1;
const TIMESTAMP_FREQUENCY: u32 = 3;

/// `amd_signal_t`, to which a signal's handle points.
#[repr(C)]
struct SignalRecord {
    /// Below 0 for the doorbell of a hardware queue.
    kind: i64,
    _value_and_event: [u64; 3],
    /// The start and the end of the last packet that completed the signal, on the GPU's clock.
    ticks: [u64; 2],
    queue: *const Queue,
}

impl Signal {
    fn record(self) -> *mut SignalRecord {
        self.0 as *mut SignalRecord
    }

    /// The start and the end that the GPU left in the signal, unconverted. Both are 0 if it left none.
    ///
    /// # Safety
    /// The signal is live.
    pub unsafe fn ticks(self) -> [u64; 2] {
        // SAFETY: the caller's promise.
        unsafe { (&raw const (*self.record()).ticks).read_volatile() }
    }

    /// # Safety
    /// The signal is live, and no packet in flight completes it.
    pub unsafe fn set_ticks(self, ticks: [u64; 2]) {
        // SAFETY: the caller's promise.
        unsafe { (&raw mut (*self.record()).ticks).write_volatile(ticks) }
    }

    /// The hardware queue that this is the doorbell of. An intercept queue's doorbell is an ordinary signal.
    ///
    /// # Safety
    /// The signal is null or live.
    #[inline]
    pub unsafe fn hardware_queue(self) -> Option<*const Queue> {
        let record = self.record();
        // SAFETY: the caller's promise. Neither field changes while a signal lives.
        unsafe { (!record.is_null() && (*record).kind < 0).then(|| (*record).queue) }
            .filter(|queue| !queue.is_null())
    }
}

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

    /// ROCr opens it by the name that has no version, which runtime packages may lack.
    pub fn can_open_aqlprofile(&self) -> bool {
        const AQLPROFILE_EXTENSION: u16 = 0x202;
        // SAFETY: ROCr writes at most the given number of bytes of the extension's table.
        let first_entry = unsafe {
            query::<usize>(|table| {
                (self.extension_table)(AQLPROFILE_EXTENSION, 1, size_of::<usize>(), table)
            })
        };
        first_entry.is_ok()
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
