//! HIP's tracer interface, through which a tool sees the arguments of each API call.

use std::ffi::{CStr, c_char, c_int};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::libraries::{self, function};

pub const API_DOMAIN: u32 = 3;
/// More than any HIP has.
const MAX_OPERATIONS: u32 = 1024;
/// The largest arguments of any call, which set the size of [`Call`], are this call's.
const DEVICE_PROPERTIES: &str = "hipGetDevicePropertiesR";

/// The functions that compiled code calls, in the order of HIP's table of them.
#[rustfmt::skip]
pub const COMPILER_API: [&str; 9] = [
    "__hipPopCallConfiguration", "__hipPushCallConfiguration", "__hipRegisterFatBinary", "__hipRegisterFunction",
    "__hipRegisterManagedVar", "__hipRegisterSurface", "__hipRegisterTexture", "__hipRegisterVar", "__hipUnregisterFatBinary",
];
/// The tracer sees this many of them, from the first.
pub const COMPILER_API_TRACED: usize = 2;

/// Returns 0 to have the hooks in `call` run. Other domains pass other data.
pub type Callback = unsafe extern "C" fn(domain: u32, operation: u32, call: *mut Call) -> c_int;
pub type Hook = unsafe extern "C" fn(operation: u32, call: *mut Call);

/// HIP's `hip_api_trace_data_t`. It comes uninitialised; HIP fills in the arguments before `enter`.
#[repr(C)]
pub struct Call {
    pub correlation_id: u64,
    _phase_and_arguments: [u8; 1512],
    _enter_timestamp: u64,
    /// For the tool's own use.
    pub saved: u64,
    pub enter: Option<Hook>,
    pub exit: Option<Hook>,
}

/// Where a call's stream is, as an offset in its [`Call`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StreamArgument {
    /// The call may put kernels on the stream at this offset.
    Uses(usize),
    /// The same, for the stream inside the launch configuration that the first argument points to.
    UsesConfigured,
    /// The call returns a new stream through its first argument.
    Creates,
}

const FIRST_ARGUMENT: usize = 16;
const STREAM_IN_CONFIGURATION: usize = 32;

#[rustfmt::skip]
const STREAM_OFFSETS: [(usize, &[&str]); 12] = [
    (16, &["hipStreamBatchMemOp", "hipStreamWaitValue32", "hipStreamWaitValue64", "hipStreamWriteValue32",
           "hipStreamWriteValue64"]),
    (24, &["hipGraphLaunch", "hipGraphUpload"]),
    (40, &["hipMemcpyDtoDAsync", "hipMemcpyDtoHAsync", "hipMemcpyHtoDAsync", "hipMemsetAsync",
           "hipMemsetD8Async", "hipMemsetD16Async", "hipMemsetD32Async"]),
    (48, &["hipMemcpyAsync", "hipMemcpyAtoHAsync", "hipMemcpyHtoAAsync", "hipMemcpyWithStream"]),
    (56, &["hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel", "hipModuleLaunchKernel",
           "hipModuleLaunchCooperativeKernel", "hipMemcpyFromSymbolAsync", "hipMemcpyToSymbolAsync",
           "hipMemcpyPeerAsync", "hipMemset2DAsync", "hipMemsetD2D8Async", "hipMemsetD2D16Async",
           "hipMemsetD2D32Async"]),
    (72, &["hipLaunchKernel", "hipExtLaunchKernel", "hipLaunchCooperativeKernel", "hipMemcpy2DAsync"]),
    (80, &["hipMemcpy2DFromArrayAsync", "hipMemcpy2DToArrayAsync", "hipMemset3DAsync"]),
    (144, &["hipMemcpyBatchAsync"]),
    (152, &["hipMemcpyParam2DAsync"]),
    (184, &["hipMemcpy3DAsync"]),
    (192, &["hipMemcpy3DPeerAsync"]),
    (208, &["hipDrvMemcpy3DAsync"]),
];

impl StreamArgument {
    pub fn of(call: &str) -> Option<Self> {
        match call {
            "hipLaunchKernelExC" | "hipDrvLaunchKernelEx" => Some(Self::UsesConfigured),
            _ if call.starts_with("hipStreamCreate") || call == "hipExtStreamCreateWithCUMask" => {
                Some(Self::Creates)
            }
            _ => STREAM_OFFSETS
                .iter()
                .find(|(_, calls)| calls.contains(&call))
                .map(|(offset, _)| Self::Uses(*offset)),
        }
    }

    /// The stream's handle.
    ///
    /// # Safety
    /// `call` is of the operation that `self` was made for, with its arguments filled in.
    pub unsafe fn read(self, call: *const Call) -> u64 {
        // SAFETY: the caller's promise. Pointers among the arguments are null or the application's.
        unsafe {
            let word = |base: *const u8, offset: usize| {
                if base.is_null() { 0 } else { base.add(offset).cast::<u64>().read_unaligned() }
            };
            let first = || word(call.cast(), FIRST_ARGUMENT) as *const u8;
            match self {
                Self::Uses(offset) => word(call.cast(), offset),
                Self::UsesConfigured => word(first(), STREAM_IN_CONFIGURATION),
                Self::Creates => word(first(), 0),
            }
        }
    }
}

/// A loaded HIP whose [`Call`] has the layout above.
pub struct Tracer {
    register: unsafe extern "C" fn(Option<Callback>),
    /// The names of its API calls, by operation number.
    pub operations: Vec<String>,
}

impl Tracer {
    /// Neither this nor [`Self::register`] starts HIP, so both are safe while it is starting.
    pub fn of(hip: &Path) -> Result<Self, String> {
        // It is kept from being unloaded, since we keep an address in it.
        let library = libraries::load_for_good(hip, libc::RTLD_NOLOAD | libc::RTLD_LAZY)?;
        // SAFETY: the types are HIP's. hipApiName returns a static string for every number.
        let (register, mut operations) = unsafe {
            let name: unsafe extern "C" fn(u32) -> *const c_char =
                function(&library, "hipApiName")?;
            let name = |operation| CStr::from_ptr(name(operation)).to_string_lossy().into_owned();
            (
                function(&library, "hipRegisterTracerCallback")?,
                (0..MAX_OPERATIONS).map(name).collect::<Vec<_>>(),
            )
        };
        operations.truncate(
            operations.iter().rposition(|name| name != "unknown").map_or(0, |last| last + 1),
        );
        match operations.iter().filter_map(|name| name.strip_prefix(DEVICE_PROPERTIES)).max() {
            Some("0600") => Ok(Self { register, operations }),
            _ => Err("its trace records are not those of HIP 6 or 7".to_owned()),
        }
    }

    /// Registers `callback`, unless another tracer has HIP's one place for it. Returns that place.
    ///
    /// # Safety
    /// That HIP is still loaded, and `callback` stays valid for the life of the process.
    pub unsafe fn register(&self, callback: Callback) -> Option<&'static AtomicUsize> {
        // HIP has no getter, so the place is the word of its data that registering changes.
        let data = libraries::writable_words(self.register as usize);
        let before: Vec<usize> = data.iter().map(|word| word.load(Relaxed)).collect();
        // SAFETY: the caller's promise.
        unsafe { (self.register)(Some(callback)) };
        let (place, theirs) =
            data.iter().zip(before).find(|(word, _)| word.load(Relaxed) == callback as usize)?;
        if theirs != 0 {
            place.store(theirs, Relaxed);
        }
        Some(place)
    }
}
