//! Being one of the SDK's clients: registering, and turning its callbacks into calls of a [`Client`].
//!
//! Only callback services are used. A buffered service would keep records where SIGKILL loses them.

use std::cell::RefCell;
use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::abi::fixed::{
    COMPLETE, DISPATCH_INFO, ENQUEUE, INFO_USED, KERNEL_SYMBOL, PHASE_BEGIN, SYMBOL_USED,
};
use super::abi::{Abi, COUNTING_SIZE, Dispatch, Misfit, Symbol, TRACING_SIZE, Tracing};
use super::{Config, OLD_COUNTING_SERVICE, SUCCESS, Sdk, Status, text};

/// More than any version has.
const MOST_KINDS: u32 = 128;
const MOST_OPERATIONS: u32 = 1024;

/// What the SDK reports. The calls come on the application's threads and on the SDK's.
pub trait Client: Sync {
    fn kernel_loaded(&self, symbol: &Symbol);
    fn kernel_unloaded(&self, symbol: &Symbol);
    /// Comes before the GPU can see the dispatch, and never twice at once for one queue.
    fn enqueued(&self, dispatch: &Dispatch, thread: u64);
    /// Follows `enqueued` on its thread. Returns the counters to collect.
    fn counters_for(&self, dispatch: &Dispatch) -> Option<Config>;
    /// Dispatches complete in any order.
    fn completed(&self, dispatch: &Dispatch, start: u64, end: u64);
    /// Each instance's id and value.
    fn counted(&self, dispatch: &Dispatch, values: &[(u64, f64)]);
    /// A call of one of the libraries that were asked for, by its index. Both come on the calling thread.
    fn entered(&self, library: usize, operation: u32);
    fn returned(&self, library: usize, operation: u32);
    fn misfit(&self, misfit: Misfit);
}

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
    context: OnceLock<Result<Context, String>>,
    client: OnceLock<&'static dyn Client>,
}

static REGISTRATION: OnceLock<Registration> = OnceLock::new();
/// After its end, at exit, the SDK crashes when it is called.
static HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// Whether the SDK has finalised its clients, after which it reports nothing.
pub fn has_ended() -> bool {
    HAS_ENDED.load(Ordering::Relaxed)
}

/// A struct that C passes by value, on the stack. An older version's is shorter, and a newer one's longer.
#[repr(C, align(8))]
struct ByValue<const SIZE: usize>(MaybeUninit<[u8; SIZE]>);

impl<const SIZE: usize> ByValue<SIZE> {
    fn bytes(&self) -> [u8; SIZE] {
        // SAFETY: this is the caller's stack, and bytes that it did not write are never used.
        unsafe { self.0.as_ptr().read_volatile() }
    }
}

#[repr(C)]
pub(super) struct Configured {
    size: usize,
    pub(super) initialize: extern "C" fn(usize, usize) -> c_int,
    pub(super) finalize: extern "C" fn(usize),
    data: usize,
}

impl Sdk {
    /// Initialises the SDK with us as a client, unless that has been tried. It must not have any table yet.
    pub fn join(
        &'static self,
        counting: bool,
        libraries: Vec<&'static str>,
    ) -> Result<Context, String> {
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
        let (abi, context, client) = (self.abi()?, OnceLock::new(), OnceLock::new());
        if REGISTRATION
            .set(Registration {
                sdk: self,
                abi,
                counting,
                libraries,
                context,
                client,
            })
            .is_ok()
        {
            // Newer versions return a failure here when all is well, so what counts is `initialize`.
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
        context.unwrap_or_else(|| Err("another tool has set it up already".to_owned()))
    }

    /// The names of a library's functions, by operation number.
    pub fn operations(&self, library: &str) -> Result<Vec<String>, String> {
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
    fn tracing_kind(&self, wanted: &str) -> Result<u32, String> {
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
                .ok_or_else(|| format!("it does not trace {wanted}"))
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
    fn set_up(&self) -> Result<Context, String> {
        type OnTracing = unsafe extern "C" fn(ByValue<TRACING_SIZE>, *mut u64, usize);
        type Trace = unsafe extern "C" fn(u64, u32, *const u32, usize, OnTracing, usize) -> Status;
        type Ask = unsafe extern "C" fn(ByValue<COUNTING_SIZE>, *mut u64, *mut u64, *mut c_void);
        type Tell =
            unsafe extern "C" fn(ByValue<COUNTING_SIZE>, *const u8, usize, u64, *mut c_void);
        type Count = unsafe extern "C" fn(u64, Ask, *mut c_void, Tell, *mut c_void) -> Status;
        let (sdk, mut handle) = (self.sdk, 0);
        // SAFETY: the types are those of the SDK's headers, and renaming kept the arguments.
        unsafe {
            let create: unsafe extern "C" fn(*mut u64) -> Status =
                sdk.function(&["rocprofiler_create_context"])?;
            sdk.check("create a context", create(&mut handle))?;
            let trace: Trace = sdk.function(&["rocprofiler_configure_callback_tracing_service"])?;
            let services: [(&str, &[u32], OnTracing); 2] = [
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
                // One that this version lacks has no operations, which is how the client learns of it.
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

    pub fn start(self, client: &'static dyn Client) -> Result<(), String> {
        REGISTRATION
            .get()
            .and_then(|registration| registration.client.set(client).ok())
            .ok_or("it is in use")?;
        self.switch("rocprofiler_start_context")
    }

    pub fn stop(self) -> Result<(), String> {
        self.switch("rocprofiler_stop_context")
    }

    fn switch(self, name: &str) -> Result<(), String> {
        if has_ended() {
            return Err("it has ended".to_owned());
        }
        // SAFETY: both callers name a function of this type.
        let status = unsafe {
            self.sdk
                .function::<unsafe extern "C" fn(u64) -> Status>(&[name])?(self.handle)
        };
        self.sdk.check("start or stop", status)
    }
}

/// Runs a callback's work. No panic leaves it.
fn deliver(work: impl FnOnce(Abi, &dyn Client) -> Result<(), Misfit>) {
    if let Some((abi, client)) = REGISTRATION
        .get()
        .and_then(|it| Some((it.abi, *it.client.get()?)))
    {
        let _ = panic::catch_unwind(AssertUnwindSafe(|| {
            work(abi, client).map_err(|misfit| client.misfit(misfit))
        }));
    }
}

/// The first `wanted` bytes of a record's payload, or as many as it has.
///
/// # Safety
/// The record is one that the SDK is reporting.
unsafe fn payload(record: &Tracing, wanted: usize) -> &[u8] {
    // SAFETY: the caller's promise, and each payload starts with its size.
    unsafe {
        let size = (record.payload as *const u64).read() as usize;
        std::slice::from_raw_parts(record.payload as *const u8, size.min(wanted))
    }
}

unsafe extern "C" fn on_symbol(record: ByValue<TRACING_SIZE>, _: *mut u64, kind: usize) {
    deliver(|abi, client| {
        let record = abi.tracing(&record.bytes(), kind as u32)?;
        if record.operation == KERNEL_SYMBOL {
            // SAFETY: the SDK is reporting it.
            let symbol = Symbol::parse(unsafe { payload(&record, SYMBOL_USED) })?;
            if record.phase == PHASE_BEGIN {
                client.kernel_loaded(&symbol)
            } else {
                client.kernel_unloaded(&symbol)
            }
        }
        Ok(())
    });
}

unsafe extern "C" fn on_dispatch(record: ByValue<TRACING_SIZE>, _: *mut u64, kind: usize) {
    deliver(|abi, client| {
        let record = abi.tracing(&record.bytes(), kind as u32)?;
        // SAFETY: the SDK is reporting it.
        let (dispatch, [start, end]) =
            Dispatch::traced(unsafe { payload(&record, DISPATCH_INFO + INFO_USED) })?;
        match (record.operation, record.phase) {
            (ENQUEUE, PHASE_BEGIN) => client.enqueued(&dispatch, record.thread),
            (COMPLETE, _) => client.completed(&dispatch, start, end),
            _ => {}
        }
        Ok(())
    });
}

unsafe extern "C" fn on_call(record: ByValue<TRACING_SIZE>, _: *mut u64, library_and_kind: usize) {
    deliver(|abi, client| {
        let record = abi.tracing(&record.bytes(), library_and_kind as u32)?;
        match record.phase {
            PHASE_BEGIN => client.entered(library_and_kind >> 32, record.operation),
            _ => client.returned(library_and_kind >> 32, record.operation),
        }
        Ok(())
    });
}

unsafe extern "C" fn on_counting(
    data: ByValue<COUNTING_SIZE>,
    config: *mut u64,
    _: *mut u64,
    _: *mut c_void,
) {
    deliver(|_, client| {
        if let Some(Config(handle)) = client.counters_for(&Dispatch::counted(&data.bytes())?) {
            // SAFETY: it is the SDK's place for the answer.
            unsafe { config.write(handle) };
        }
        Ok(())
    });
}

unsafe extern "C" fn on_counted(
    data: ByValue<COUNTING_SIZE>,
    records: *const u8,
    count: usize,
    _: u64,
    _: *mut c_void,
) {
    thread_local! {
        static VALUES: RefCell<Vec<(u64, f64)>> = const { RefCell::new(Vec::new()) };
    }
    deliver(|abi, client| {
        let dispatch = Dispatch::counted(&data.bytes())?;
        let records = match count {
            0 => &[],
            // SAFETY: there are `count` records, and no version's are smaller than its ABI says.
            _ => unsafe { std::slice::from_raw_parts(records, count * abi.value_size) },
        };
        VALUES.with_borrow_mut(|values| {
            values.clear();
            let outcome = abi
                .values(records, dispatch.id, values)
                .inspect_err(|_| values.clear());
            client.counted(&dispatch, values);
            outcome
        })
    });
}
