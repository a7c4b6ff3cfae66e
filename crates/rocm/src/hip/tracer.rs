//! HIP's tracer callback, which sees calls that have already passed the dispatch table.
//!
//! It must not be registered while a graph is in flight. With any callback there, HIP 7.2 reads a
//! finished graph's kernel names, which the application may have freed by then.

use std::ffi::{CStr, c_char, c_int};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::declare::{constants, structs};
use crate::hip::error::Error;
use crate::libraries::load::{function, load_for_good};
use crate::libraries::loaded::writable_words;

constants! {
    /// The callback's domain for calls of HIP's API.
    pub const API_DOMAIN: u32 = 3 => Roctracer("ACTIVITY_DOMAIN_HIP_API");
}

/// More than any HIP has.
const MOST_OPERATIONS: u32 = 1024;
/// The largest arguments of any call, which set the size of [`Call`], are this call's.
const DEVICE_PROPERTIES: &str = "hipGetDevicePropertiesR";

/// Returns 0 to have the hooks in `call` run. Other domains pass other data.
pub type Callback = unsafe extern "C" fn(domain: u32, operation: u32, call: *mut Call) -> c_int;
pub type Hook = unsafe extern "C" fn(operation: u32, call: *mut Call);

structs! {
    /// HIP's private `hip_api_trace_data_t`, which starts with the public `hip_api_data_t`. It
    /// comes uninitialised, and HIP fills in the arguments before `enter`.
    pub struct Call: Hip("hip_api_data_t"), size AtLeast {
        pub correlation_id: u64 = "correlation_id",
        _phase: u64,
        pub first_argument: u64 where "offsetof(hip_api_data_t, args)",
        _other_arguments: [u8; 1496],
        _enter_timestamp_and_data: [u64; 2] where "sizeof(hip_api_data_t)",
        pub enter: Option<Hook> => Unpublished("used only if the largest arguments are HIP 6's"),
        pub exit: Option<Hook> => Unpublished("used only if the largest arguments are HIP 6's"),
    }
}

/// A loaded HIP whose [`Call`] has the layout above.
pub struct Tracer {
    register: unsafe extern "C" fn(Option<Callback>),
    /// The names of HIP's API calls, by operation number.
    pub operations: Vec<String>,
}

impl Tracer {
    /// Neither this nor [`Self::register`] starts HIP, so both are safe while it is starting.
    pub fn of(hip: &Path) -> Result<Self, Error> {
        // HIP is kept from being unloaded, since we keep an address in it.
        let library = load_for_good(hip, libc::RTLD_NOLOAD | libc::RTLD_LAZY)?;
        // SAFETY: the types are HIP's. hipApiName returns a static string for every number.
        let mut operations: Vec<String> = unsafe {
            let api_name: unsafe extern "C" fn(u32) -> *const c_char =
                function(&library, "hipApiName")?;
            let name = |operation| {
                CStr::from_ptr(api_name(operation))
                    .to_string_lossy()
                    .into_owned()
            };
            (0..MOST_OPERATIONS).map(name).collect()
        };
        // SAFETY: the type is HIP's, and the library stays.
        let register = unsafe { function(&library, "hipRegisterTracerCallback") }?;
        operations.truncate(
            operations
                .iter()
                .rposition(|name| name != "unknown")
                .map_or(0, |last| last + 1),
        );
        match operations
            .iter()
            .filter_map(|name| name.strip_prefix(DEVICE_PROPERTIES))
            .max()
        {
            Some("0600") => Ok(Self {
                register,
                operations,
            }),
            _ => Err(Error::UnknownTraceRecords),
        }
    }

    /// Registers `callback`, and returns HIP's one place for it. `None` if another tracer has that
    /// place.
    ///
    /// # Safety
    /// `callback` stays valid for the life of the process.
    pub unsafe fn register(&self, callback: Callback) -> Option<&'static AtomicUsize> {
        // HIP has no getter, so the place is the word of its data that registering changes.
        // SAFETY: `of` has made that HIP stay.
        let data = unsafe { writable_words(self.register as usize) };
        let set_before: Vec<(&AtomicUsize, usize)> = (data.iter())
            .map(|word| (word, word.load(Relaxed)))
            .filter(|(_, value)| *value != 0)
            .collect();
        // SAFETY: the caller's promise, and that HIP is never unloaded.
        unsafe { (self.register)(Some(callback)) };
        let Some(place) = data
            .iter()
            .find(|word| word.load(Relaxed) == callback as usize)
        else {
            // SAFETY: as above. A callback that could not be taken out again must not stay.
            unsafe { (self.register)(None) };
            return None;
        };
        match set_before
            .into_iter()
            .find(|(word, _)| std::ptr::eq(*word, place))
        {
            Some((_, theirs)) => {
                place.store(theirs, Relaxed);
                None
            }
            None => Some(place),
        }
    }
}
