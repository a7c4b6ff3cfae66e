//! A thread that states what the hooks cannot: that they have been removed, and the totals of what they have counted.
//!
//! A notice takes a lock and memory, so a process that ends in a signal handler asks this thread for the last ones.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use shard::NoticeKind;

use super::Rocr;
use super::entries::Entries;
use crate::patience::Patience;
use crate::{lock, threads};

const PERIOD: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Watchdog {
    entries: OnceLock<Entries>,
    thread: OnceLock<Thread>,
    handle: Mutex<Option<JoinHandle<()>>>,
    /// Held while the entries are renewed, when some may look removed.
    renewing: Mutex<()>,
    has_stated_removal: AtomicBool,
    totals_asked: AtomicU64,
    totals_stated: AtomicU64,
    patience: Patience,
}

impl Watchdog {
    pub fn start(&self, rocr: &'static Rocr, entries: Entries) -> io::Result<()> {
        self.entries.get_or_init(|| entries);
        let handle = threads::spawn(move || rocr.watchdog.run(rocr))?;
        self.thread.get_or_init(|| handle.thread().clone());
        *lock(&self.handle) = Some(handle);
        Ok(())
    }

    /// Lets `renew` change the entries.
    pub fn renewing(&self, renew: impl FnOnce(&Entries)) {
        let _renewing = lock(&self.renewing);
        self.entries.get().map(renew);
    }

    fn run(&self, rocr: &Rocr) {
        loop {
            thread::park_timeout(PERIOD);
            if !rocr.is_live() {
                return;
            }
            let asked = self.totals_asked.load(Ordering::Acquire);
            self.state_removal(rocr);
            if asked > self.totals_stated.load(Ordering::Relaxed) {
                rocr.recorder.counts.state_totals(rocr.recorder);
                rocr.recorder.skips.record_totals(rocr.recorder);
                rocr.recorder.untraced.look(rocr.recorder);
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

    fn state_removal(&self, rocr: &Rocr) {
        let _renewing = lock(&self.renewing);
        let entries = self.entries.get().filter(|_| self.has_removal_to_state());
        let removed = entries.map(Entries::removed).unwrap_or_default();
        let Some(first) = removed.first() else { return };
        let others = match removed.len() {
            1 => String::new(),
            count => format!(" and {} more", count - 1),
        };
        let text = format!(
            "kernels and events may be missing: another tool removed the hooks of rocprof-rs from ROCr's table \
             ({first}{others}); run without the other profiler or tracer, and look for it in HSA_TOOLS_LIB and LD_PRELOAD"
        );
        rocr.recorder.notice(NoticeKind::Loss, text);
        self.has_stated_removal.store(true, Ordering::Relaxed);
    }

    /// Waits, for a bounded time, until whatever is left to state has been stated. Safe in a signal handler.
    pub fn settle(&self, rocr: &Rocr) {
        let has_news = || {
            self.has_removal_to_state()
                || rocr.recorder.counts.have_grown()
                || rocr.recorder.skips.have_grown()
                || rocr.recorder.untraced.are_awaited()
        };
        if let Some(thread) = self.thread.get().filter(|_| rocr.is_live() && has_news()) {
            let request = self.totals_asked.fetch_add(1, Ordering::AcqRel) + 1;
            thread.unpark();
            self.patience
                .wait_until(|| self.totals_stated.load(Ordering::Acquire) >= request);
        }
    }

    /// Waits for the thread to let go of a ROCr that has ended, and whose tables may be unloaded next.
    pub fn join(&self) {
        if let Some(handle) = lock(&self.handle).take() {
            handle.thread().unpark();
            let _ = handle.join();
        }
    }
}
