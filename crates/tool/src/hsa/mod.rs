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
mod origins;
mod pace;
mod queue;
mod ring;
mod streams;
mod watched;

use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicPtr, Ordering};

use rocm::hsa::{ApiTable, Functions};
use rocm::libraries;
use shard::{Backend, NoticeKind};

use crate::ending;
use crate::recorder::Recorder;
use app_signals::AppSignals;
use collector::Collector;
use gpu::Gpus;
use kernels::Kernels;
use queue::Queues;

/// Everything from one `hsa_init` to its `hsa_shut_down`. Never freed, so hooks need no lock to use it.
struct Session {
    hsa: Functions,
    recorder: &'static Recorder,
    /// Cleared at shut-down and in a forked child. Hooks then only pass calls on.
    live: AtomicBool,
    /// Calls of `hsa_init` less those of `hsa_shut_down`.
    users: AtomicI64,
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

    fn is_live(&self) -> bool {
        self.live.load(Ordering::Relaxed)
    }

    fn new(table: &ApiTable, recorder: &'static Recorder) -> Result<Self, String> {
        let hsa = table.functions()?;
        // An earlier tool may have replaced entries, so the table's own address is what finds ROCr.
        let runtime = libraries::containing(std::ptr::from_ref(table).addr())
            .or_else(|| libraries::loaded("libhsa-runtime64"))
            .unwrap_or_default();
        recorder.define_library("rocr", &runtime);
        Ok(Self {
            recorder,
            live: AtomicBool::new(true),
            users: AtomicI64::new(1),
            ticks_per_second: hsa
                .timestamp_frequency()
                .map_err(|status| format!("it has no clock ({status})"))?,
            gpus: Gpus::find(&hsa, recorder, runtime)?,
            kernels: Kernels::new(&hsa)
                .map_err(|status| format!("it has no loader extension ({status})"))?,
            queues: Queues::default(),
            app_signals: AppSignals::default(),
            collector: Collector::default(),
            hsa,
        })
    }
}

/// Begins to follow a ROCr that is starting. Returns whether it did.
///
/// # Safety
/// `table` is ROCr's, and no other thread is calling ROCr.
pub unsafe fn start(table: *mut ApiTable) -> bool {
    // SAFETY: the caller's promise.
    let (Some(table), Some(recorder)) = (unsafe { table.as_mut() }, Recorder::start(Backend::Hsa))
    else {
        return false;
    };
    let session = match Session::new(table, recorder) {
        Ok(session) => Box::leak(Box::new(session)),
        Err(cause) => {
            recorder.notice(
                NoticeKind::Loss,
                format!("the application's ROCr cannot be followed: {cause}"),
            );
            recorder.finish();
            return false;
        }
    };
    SESSION.store(session, Ordering::Release);
    // SAFETY: the caller's promise, and each hook calls the function that it replaces.
    unsafe { table.install(&hooks::all()) };
    streams::follow(recorder);
    ending::finish_at_exit();

    extern "C" fn in_child() {
        if let Some(session) = Session::current() {
            session.live.store(false, Ordering::Relaxed);
        }
        origins::forget_thread();
    }
    static AT_FORK: Once = Once::new();
    // SAFETY: the handler only stores to an atomic and a thread-local.
    AT_FORK.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
    });
    true
}

fn own_session() -> Option<&'static Session> {
    Session::current()
        .filter(|session| session.is_live() && session.recorder.belongs_to_this_process())
}

/// Waits, for a bounded time, until the dispatches in flight are recorded. Safe in a signal handler.
pub fn finish() {
    if let Some(session) = own_session() {
        session.collector.drain();
        session.recorder.finish();
    }
}

/// Lets go of a ROCr that is shutting down.
pub fn stop() {
    if let Some(session) = own_session() {
        session.live.store(false, Ordering::Relaxed);
        session.collector.join();
    }
}
