//! The `hsa` backend: it wraps each of the application's queues in one of ROCr's intercept queues.
//!
//! The launching thread gives each dispatch a signal of ours and notes it (`launch`). One thread of
//! ours polls those signals and notes the ends (`collector`).

mod app_signals;
mod collector;
mod gpu;
mod hooks;
mod kernels;
mod launch;
mod pace;
mod queue;
mod watched;

use std::ops::Deref;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use rocm::hsa::ApiTable;

use crate::rocr::Rocr;
use crate::trace;
use app_signals::AppSignals;
use collector::Collector;
use gpu::Gpus;
use kernels::Kernels;
use queue::Queues;

/// What this backend adds to a [`Rocr`]. Like that, it is never freed.
struct Session {
    rocr: &'static Rocr,
    ticks_per_second: u64,
    gpus: Gpus,
    kernels: Kernels,
    queues: Queues,
    app_signals: AppSignals,
    collector: Collector,
}

static SESSION: AtomicPtr<Session> = AtomicPtr::new(null_mut());

impl Session {
    fn current() -> Option<&'static Self> {
        // SAFETY: sessions are never freed.
        unsafe { SESSION.load(Ordering::Acquire).as_ref() }
    }

    fn own() -> Option<&'static Self> {
        Self::current().filter(|session| session.recorder.belongs_to_this_process())
    }
}

impl Deref for Session {
    type Target = Rocr;

    fn deref(&self) -> &Rocr {
        self.rocr
    }
}

/// # Safety
/// No other thread is calling ROCr.
pub unsafe fn start(table: &mut ApiTable, rocr: &'static Rocr) -> Result<(), String> {
    let libraries: Vec<&str> =
        trace::libraries(rocr.recorder.request).map(|(.., name)| name).collect();
    trace::notice_missing(rocr.recorder, &libraries, "only the sdk backend sees those calls");
    let (kernels, queues, app_signals, collector) = Default::default();
    let session = Session {
        rocr,
        ticks_per_second: rocr
            .hsa
            .timestamp_frequency()
            .map_err(|status| format!("it has no clock ({status})"))?,
        gpus: Gpus::find(rocr)?,
        kernels,
        queues,
        app_signals,
        collector,
    };
    SESSION.store(Box::leak(Box::new(session)), Ordering::Release);
    // SAFETY: the caller's promise, and each hook calls the function that it replaces.
    unsafe { table.install(&hooks::all()) };
    Ok(())
}

/// Waits, for a bounded time, until the dispatches in flight are recorded. Safe in a signal handler.
pub fn finish() {
    if let Some(session) = Session::own().filter(|session| session.is_live()) {
        session.collector.drain();
        session.recorder.finish();
    }
}

/// Waits for the collector to let go of a ROCr that has ended.
pub fn stop() {
    if let Some(session) = Session::own() {
        session.collector.join();
    }
}
