//! Turning the SDK's callbacks into calls of a [`Client`].

use std::cell::RefCell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

use crate::sdk::abi::{Abi, COUNTING_SIZE, Dispatch, Misfit, Symbol, TRACING_SIZE, Tracing};
use crate::sdk::counters::Config;
use crate::sdk::layout::{
    COMPLETE, DISPATCH_INFO, ENQUEUE, INFO_USED, KERNEL_SYMBOL, PHASE_BEGIN, SYMBOL_USED,
};

/// What the SDK reports. The calls come on the application's threads and on the SDK's.
pub trait Client: Sync {
    /// # Safety
    /// The symbol's name and descriptor last until [`Self::kernel_unloaded`] has been called for
    /// it.
    unsafe fn kernel_loaded(&self, symbol: &Symbol);
    fn kernel_unloaded(&self, symbol: &Symbol);
    /// Comes before the GPU can see the dispatch, and never twice at once for one queue.
    fn enqueued(&self, dispatch: &Dispatch, thread: u64);
    /// Follows `enqueued` on its thread. Returns the counters to collect.
    fn counters_for(&self, dispatch: &Dispatch) -> Option<Config>;
    /// Dispatches complete in any order.
    fn completed(&self, dispatch: &Dispatch, start: u64, end: u64);
    /// `values` has each instance's id and value.
    fn counted(&self, dispatch: &Dispatch, values: &[(u64, f64)]);
    /// A call of one of the libraries that were asked for, by its index. Both come on the calling
    /// thread.
    fn entered(&self, library: usize, operation: u32);
    fn returned(&self, library: usize, operation: u32);
    /// A record has been left out, since its layout is not known.
    fn misfit(&self, misfit: Misfit);
}

/// The one client of this process, once it has started, with the layouts of its SDK.
pub static CLIENT: OnceLock<(Abi, &dyn Client)> = OnceLock::new();

/// A struct that C passes by value, on the stack. An older version's is shorter, and a newer one's
/// longer.
#[repr(C, align(8))]
pub struct ByValue<const SIZE: usize>(MaybeUninit<[u8; SIZE]>);

impl<const SIZE: usize> ByValue<SIZE> {
    fn bytes(&self) -> [u8; SIZE] {
        // SAFETY: this is the caller's stack, and bytes that it did not write are never used.
        unsafe { self.0.as_ptr().read_volatile() }
    }
}

/// Runs a callback's work. A panic ends here, and the panic hook has noted it.
fn deliver(work: impl FnOnce(Abi, &dyn Client) -> Result<(), Misfit>) {
    if let Some(&(abi, client)) = CLIENT.get() {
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

/// # Safety
/// Only the SDK calls this, for the service that it was registered with.
pub unsafe extern "C" fn on_symbol(record: ByValue<TRACING_SIZE>, _: *mut u64, kind: usize) {
    deliver(|abi, client| {
        let record = abi.tracing(&record.bytes(), kind as u32)?;
        if record.operation == KERNEL_SYMBOL {
            // SAFETY: the SDK is reporting it.
            let symbol = Symbol::parse(unsafe { payload(&record, SYMBOL_USED) })?;
            if record.phase == PHASE_BEGIN {
                // SAFETY: the SDK keeps both until it reports the unloading.
                unsafe { client.kernel_loaded(&symbol) }
            } else {
                client.kernel_unloaded(&symbol)
            }
        }
        Ok(())
    });
}

/// # Safety
/// Only the SDK calls this, for the service that it was registered with.
pub unsafe extern "C" fn on_dispatch(record: ByValue<TRACING_SIZE>, _: *mut u64, kind: usize) {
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

/// # Safety
/// Only the SDK calls this, for the service that it was registered with.
pub unsafe extern "C" fn on_call(
    record: ByValue<TRACING_SIZE>,
    _: *mut u64,
    library_and_kind: usize,
) {
    deliver(|abi, client| {
        let record = abi.tracing(&record.bytes(), library_and_kind as u32)?;
        match record.phase {
            PHASE_BEGIN => client.entered(library_and_kind >> 32, record.operation),
            _ => client.returned(library_and_kind >> 32, record.operation),
        }
        Ok(())
    });
}

/// # Safety
/// Only the SDK calls this, for the service that it was registered with.
pub unsafe extern "C" fn on_counting(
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

/// # Safety
/// Only the SDK calls this, for the service that it was registered with.
pub unsafe extern "C" fn on_counted(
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
