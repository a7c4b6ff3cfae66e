//! The `hsa` backend: it wraps each of the application's queues in one of ROCr's intercept queues.
//!
//! The launching thread gives each dispatch a signal of ours and notes it (`launch`). One thread of
//! ours polls those signals and notes the ends (`collector`).

mod app_signals;
mod collector;
mod hooks;
mod kernels;
mod launch;
mod overtaken;
mod pace;
mod queue;
mod watched;

use std::ops::Deref;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use rocm::hsa::ApiTable;
use rocm::libraries;

use crate::recorder::Product;
use crate::rocr::{Rocr, newer_queues};
use crate::trace;
use app_signals::AppSignals;
use collector::Collector;
use kernels::Kernels;
use queue::Queues;

/// What this backend adds to a [`Rocr`]. Like that, it is never freed.
struct Session {
    rocr: &'static Rocr,
    ticks_per_second: u64,
    /// Whether another tool has the entry that makes queues.
    is_above_a_tool: bool,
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
    let untraced = trace::libraries::wanted(rocr.recorder.request).collect();
    rocr.recorder.untraced.set(
        rocr.recorder,
        untraced,
        "only the sdk backend sees those calls".into(),
    );
    let products = rocr.gpus()?.iter().map(|gpu| &gpu.agent).map(|it| Product {
        gpu_id: it.gpu_id.into(),
        name: &it.product_name,
        family_id: it.family_id,
    });
    rocr.recorder.define_agents(&products.collect::<Vec<_>>())?;
    let (kernels, queues, app_signals, collector) = Default::default();
    let session = Session {
        rocr,
        ticks_per_second: rocr
            .hsa
            .timestamp_frequency()
            .map_err(|status| format!("it has no clock ({status})"))?,
        is_above_a_tool: rocr.recorder.launch.is_guest
            && libraries::containing(rocr.hsa.queue_create as usize)
                .is_some_and(|owner| owner != rocr.path),
        kernels,
        queues,
        app_signals,
        collector,
    };
    SESSION.store(Box::leak(Box::new(session)), Ordering::Release);
    // SAFETY: the caller's promise, and each hook calls the function that it replaces.
    unsafe {
        table.install(&hooks::all());
        newer_queues::hook(table, rocr);
    }
    if !rocr.recorder.launch.is_guest {
        rocm::hsa::ask_for_precise_timestamps(&rocr.path);
    }
    Ok(())
}

/// Waits, for a bounded time, until the dispatches in flight are recorded. Safe in a signal handler.
pub fn finish() {
    if let Some(session) = Session::own().filter(|session| session.is_live()) {
        session.collector.drain();
        session.watchdog.settle(session);
    }
}

pub fn is_above_a_tool() -> bool {
    Session::own().is_some_and(|session| session.is_above_a_tool)
}

/// Waits until the collector has taken all that had ended before this call.
pub fn sweep() {
    Session::own().inspect(|session| session.collector.sweep(session));
}

/// Waits for `done` as long as dispatches keep ending, within limits.
pub fn wait_until(done: impl Fn() -> bool) {
    Session::own().inspect(|session| session.collector.patience.wait_until(done));
}

/// Waits for the collector to let go of a ROCr that has ended.
pub fn stop() {
    if let Some(session) = Session::own() {
        session.collector.join();
    }
}
