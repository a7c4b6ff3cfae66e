//! Becoming one of the SDK's clients.
//!
//! Only callback services are used. A buffered service would keep records where SIGKILL loses them.

use std::ffi::{c_char, c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::sdk::abi::{Abi, COUNTING_SIZE, TRACING_SIZE};
use crate::sdk::callbacks::{
    ByValue, CLIENT, Client, on_call, on_counted, on_counting, on_dispatch, on_symbol,
};
use crate::sdk::error::Error;
use crate::sdk::layout::{COMPLETE, Configured, ENQUEUE, KERNEL_SYMBOL};
use crate::sdk::library::{OLD_COUNTING_SERVICE, SUCCESS, Sdk, Status, text};

/// More than any version has.
const MOST_KINDS: u32 = 128;
const MOST_OPERATIONS: u32 = 1024;

/// A client's services, which do nothing until they are started.
#[derive(Clone, Copy)]
pub struct Context {
    sdk: &'static Sdk,
    handle: u64,
}

/// The SDK takes one forced client in a process, and gives its first callback no data.
struct Registration {
    sdk: &'static Sdk,
    abi: Abi,
    counting: bool,
    /// The SDK's names for the libraries whose calls are traced.
    libraries: Vec<&'static str>,
    context: OnceLock<Result<Context, Error>>,
}

static REGISTRATION: OnceLock<Registration> = OnceLock::new();
/// After its end, at exit, the SDK crashes when it is called.
static HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// Whether the SDK has finalised its clients, after which it reports nothing.
pub fn has_ended() -> bool {
    HAS_ENDED.load(Ordering::Relaxed)
}

impl Sdk {
    /// Initialises the SDK with us as a client, unless that has been tried. The SDK must not have
    /// any table yet.
    pub fn join(
        &'static self,
        counting: bool,
        libraries: Vec<&'static str>,
    ) -> Result<Context, Error> {
        type Configure = extern "C" fn(u32, *const c_char, u32, *mut c_void) -> *const Configured;
        extern "C" fn configure(
            _: u32,
            _: *const c_char,
            _: u32,
            _: *mut c_void,
        ) -> *const Configured {
            extern "C" fn finalize(_: usize) {
                HAS_ENDED.store(true, Ordering::Relaxed);
            }
            &Configured {
                size: size_of::<Configured>(),
                initialize,
                finalize,
                data: 0,
            }
        }
        let registration = Registration {
            sdk: self,
            abi: self.abi()?,
            counting,
            libraries,
            context: OnceLock::new(),
        };
        if REGISTRATION.set(registration).is_ok() {
            // Newer versions return a failure here when all is well, so what counts is
            // `initialize`.
            // SAFETY: the types are those of registration.h.
            let _ = unsafe {
                let force: unsafe extern "C" fn(Configure) -> Status =
                    self.function(&["rocprofiler_force_configure"])?;
                force(configure)
            };
        }
        let context = REGISTRATION
            .get()
            .and_then(|registration| registration.context.get().cloned());
        context.unwrap_or(Err(Error::SetUpByAnother))
    }

    /// The names of a library's functions, by operation number.
    pub fn operations(&self, library: &'static str) -> Result<Vec<String>, Error> {
        let kind = self.tracing_kind(library)?;
        // SAFETY: the type is that of callback_tracing.h, and on success the name is a C string.
        unsafe {
            let query: unsafe extern "C" fn(u32, u32, *mut *const c_char, *mut u64) -> Status =
                self.function(&["rocprofiler_query_callback_tracing_kind_operation_name"])?;
            let name = |operation| {
                let mut name = null();
                (query(kind, operation, &mut name, &mut 0) == SUCCESS).then(|| text(name))
            };
            Ok((0..MOST_OPERATIONS).map_while(name).collect())
        }
    }

    /// The number of a kind of callback. Names have outlasted numbers.
    fn tracing_kind(&self, wanted: &'static str) -> Result<u32, Error> {
        // SAFETY: the type is that of callback_tracing.h, and on success the name is a C string.
        unsafe {
            let query: unsafe extern "C" fn(u32, *mut *const c_char, *mut u64) -> Status =
                self.function(&["rocprofiler_query_callback_tracing_kind_name"])?;
            let is_wanted = |kind: &u32| {
                let mut name = null();
                query(*kind, &mut name, &mut 0) == SUCCESS && text(name) == wanted
            };
            (1..MOST_KINDS)
                .find(is_wanted)
                .ok_or(Error::DoesNotTrace(wanted))
        }
    }
}

extern "C" fn initialize(_finalize: usize, _data: usize) -> c_int {
    if let Some(registration) = REGISTRATION.get() {
        let _ = panic::catch_unwind(AssertUnwindSafe(|| {
            registration.context.set(registration.set_up())
        }));
    }
    0
}

impl Registration {
    fn set_up(&self) -> Result<Context, Error> {
        type OnTracing = unsafe extern "C" fn(ByValue<TRACING_SIZE>, *mut u64, usize);
        type Trace = unsafe extern "C" fn(u64, u32, *const u32, usize, OnTracing, usize) -> Status;
        type Ask = unsafe extern "C" fn(ByValue<COUNTING_SIZE>, *mut u64, *mut u64, *mut c_void);
        type Tell =
            unsafe extern "C" fn(ByValue<COUNTING_SIZE>, *const u8, usize, u64, *mut c_void);
        type Count = unsafe extern "C" fn(u64, Ask, *mut c_void, Tell, *mut c_void) -> Status;
        let sdk = self.sdk;
        let mut handle = 0;
        // SAFETY: the types are those of the SDK's headers, and renaming kept the arguments.
        unsafe {
            let create: unsafe extern "C" fn(*mut u64) -> Status =
                sdk.function(&["rocprofiler_create_context"])?;
            sdk.check("create a context", create(&mut handle))?;
            let trace: Trace = sdk.function(&["rocprofiler_configure_callback_tracing_service"])?;
            let services: [(&'static str, &[u32], OnTracing); 2] = [
                ("CODE_OBJECT", &[KERNEL_SYMBOL], on_symbol),
                ("KERNEL_DISPATCH", &[ENQUEUE, COMPLETE], on_dispatch),
            ];
            for (name, operations, callback) in services {
                let kind = sdk.tracing_kind(name)?;
                let status = trace(
                    handle,
                    kind,
                    operations.as_ptr(),
                    operations.len(),
                    callback,
                    kind as usize,
                );
                sdk.check("trace kernels", status)?;
            }
            for (index, name) in self.libraries.iter().enumerate() {
                // A library that this version lacks has no operations, which is how the client
                // learns of it.
                if let Ok(kind) = sdk.tracing_kind(name) {
                    sdk.check(
                        "trace a library",
                        trace(
                            handle,
                            kind,
                            null(),
                            0,
                            on_call,
                            (index << 32) | kind as usize,
                        ),
                    )?;
                }
            }
            if self.counting {
                let count: Count = sdk.function(&[
                    "rocprofiler_configure_callback_dispatch_counting_service",
                    OLD_COUNTING_SERVICE,
                ])?;
                sdk.check(
                    "count dispatches",
                    count(handle, on_counting, null_mut(), on_counted, null_mut()),
                )?;
            }
        }
        Ok(Context { sdk, handle })
    }
}

impl Context {
    pub fn sdk(self) -> &'static Sdk {
        self.sdk
    }

    pub fn start(self, client: &'static dyn Client) -> Result<(), Error> {
        REGISTRATION
            .get()
            .and_then(|registration| CLIENT.set((registration.abi, client)).ok())
            .ok_or(Error::InUse)?;
        self.switch("rocprofiler_start_context")
    }

    pub fn stop(self) -> Result<(), Error> {
        self.switch("rocprofiler_stop_context")
    }

    fn switch(self, name: &'static str) -> Result<(), Error> {
        if has_ended() {
            return Err(Error::Ended);
        }
        // SAFETY: both callers name a function of this type.
        let status = unsafe {
            self.sdk
                .function::<unsafe extern "C" fn(u64) -> Status>(&[name])?(self.handle)
        };
        self.sdk.check("start or stop", status)
    }
}
