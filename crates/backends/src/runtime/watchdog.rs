//! A thread that states what the hooks cannot: that they have been removed, and the totals of what
//! they have counted.
//!
//! A notice takes a lock and memory, so a process that ends in a signal handler asks this thread
//! for the last ones.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use crate::process::panics::lock;
use crate::process::progress::ProgressWait;
use crate::process::state::RuntimeRun;
use crate::process::threads;
use crate::record::notice_code::NoticeCode;
use crate::record::recorder::Recorder;
use crate::runtime::table_entries::TableEntries;

const PERIOD: Duration = Duration::from_millis(500);

pub struct Watchdog {
    recorder: &'static Recorder,
    run: RuntimeRun,
    entries: OnceLock<TableEntries>,
    thread: OnceLock<Thread>,
    handle: Mutex<Option<JoinHandle<()>>>,
    /// Held while the entries are renewed, when some may look removed.
    renewing: Mutex<()>,
    has_stated_removal: AtomicBool,
    totals_asked: AtomicU64,
    totals_stated: AtomicU64,
    wait: ProgressWait,
}

impl Watchdog {
    pub fn new(recorder: &'static Recorder, run: RuntimeRun) -> Self {
        Self {
            recorder,
            run,
            entries: OnceLock::new(),
            thread: OnceLock::new(),
            handle: Mutex::new(None),
            renewing: Mutex::new(()),
            has_stated_removal: AtomicBool::new(false),
            totals_asked: AtomicU64::new(0),
            totals_stated: AtomicU64::new(0),
            wait: ProgressWait::new(),
        }
    }

    pub fn start(&'static self, entries: TableEntries) -> io::Result<()> {
        self.entries.get_or_init(|| entries);
        let handle = threads::spawn(move || self.watch())?;
        self.thread.get_or_init(|| handle.thread().clone());
        *lock(&self.handle) = Some(handle);
        Ok(())
    }

    /// Lets `renew` change the entries.
    pub fn renewing(&self, renew: impl FnOnce(&TableEntries)) {
        let _renewing = lock(&self.renewing);
        self.entries.get().map(renew);
    }

    fn watch(&self) {
        loop {
            thread::park_timeout(PERIOD);
            if !self.run.is_live() {
                return;
            }
            let asked = self.totals_asked.load(Ordering::Acquire);
            self.state_removal();
            if asked > self.totals_stated.load(Ordering::Relaxed) {
                self.recorder.state_totals();
                self.totals_stated.store(asked, Ordering::Release);
            }
        }
    }

    fn has_removal_to_state(&self) -> bool {
        !self.has_stated_removal.load(Ordering::Relaxed)
            && self
                .entries
                .get()
                .is_some_and(|entries| !entries.are_in_place())
    }

    fn state_removal(&self) {
        let _renewing = lock(&self.renewing);
        let entries = self.entries.get().filter(|_| self.has_removal_to_state());
        let removed = entries.map(TableEntries::removed).unwrap_or_default();
        let Some(first) = removed.first() else { return };
        let others = match removed.len() {
            1 => String::new(),
            count => format!(" and {} more", count - 1),
        };
        let text = format!(
            "kernels and events may be missing: another tool removed the hooks of rocprof-rs from \
             ROCr's table ({first}{others}); run without the other profiler or tracer, and look \
             for it in HSA_TOOLS_LIB and LD_PRELOAD"
        );
        self.recorder.state_loss(NoticeCode::HooksRemoved, text);
        self.has_stated_removal.store(true, Ordering::Relaxed);
    }

    /// Waits, for a bounded time, until whatever is left to state has been stated. Safe in a signal
    /// handler.
    pub fn settle(&self) {
        let has_news = || self.has_removal_to_state() || self.recorder.has_totals_to_state();
        if let Some(thread) = self
            .thread
            .get()
            .filter(|_| self.run.is_live() && has_news())
        {
            let request = self.totals_asked.fetch_add(1, Ordering::AcqRel) + 1;
            thread.unpark();
            self.wait
                .wait_until(|| self.totals_stated.load(Ordering::Acquire) >= request);
        }
    }

    /// Waits for the thread to let go of a ROCr that has ended, and whose tables may be unloaded
    /// next.
    pub fn join(&self) {
        if let Some(handle) = lock(&self.handle).take() {
            handle.thread().unpark();
            // The thread contains its own panics.
            let _ = handle.join();
        }
    }
}
