//! Whether to record now: the application's own pauses, the collection periods, and `rocprof-rs control`.

use std::path::{Path, PathBuf};
use std::process;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

use launch::{ControlWatcher, RecordingSwitch, Settings};
use nix::errno::Errno;
use nix::sys::signal::SigSet;
use shard::{Domain, Uncancellable};

use crate::rocr::Rocr;
use crate::{clock, ending, threads};

/// Why nothing is being recorded.
#[derive(Clone, Copy)]
pub enum Pause {
    /// Through ROCTx.
    ByProgram,
    /// By the collection periods or the control file.
    BySwitch,
}

pub struct Window {
    /// Resumes less pauses. Above 0 is recording.
    regions: AtomicI64,
    heeds_roctx: bool,
    counts_regions: bool,
    switches: RecordingSwitch,
    launch: PathBuf,
    /// The process in which a thread follows the control file, or 0.
    watched_in: AtomicU32,
    early_follower: Mutex<ControlWatcher>,
}

impl Window {
    pub fn new(settings: &Settings, launch: &Path) -> Self {
        let (request, follower) = (&settings.request, ControlWatcher::new(settings, launch));
        Self {
            regions: AtomicI64::new((!request.window.selected_regions).into()),
            heeds_roctx: request.window.selected_regions
                || request.domains.contains(&Domain::Marker),
            counts_regions: request.window.counts_regions,
            switches: RecordingSwitch::new(settings, &follower),
            launch: launch.to_owned(),
            watched_in: AtomicU32::new(0),
            early_follower: Mutex::new(follower),
        }
    }

    pub fn is_open(&self) -> bool {
        self.pause().is_none()
    }

    pub fn pause(&self) -> Option<Pause> {
        if self.watched_in.load(Relaxed) == 0 {
            self.look_without_thread();
        }
        if self.regions.load(Relaxed) <= 0 {
            return Some(Pause::ByProgram);
        }
        (!self.switches.are_on(clock::now)).then_some(Pause::BySwitch)
    }

    /// `roctxProfilerResume` or `roctxProfilerPause`.
    pub fn switch(&self, resumes: bool) {
        let step = if resumes { 1 } else { -1 };
        let next = |open: i64| {
            Some(if self.counts_regions {
                (open + step).max(0)
            } else {
                resumes.into()
            })
        };
        let _ = self.regions.fetch_update(Relaxed, Relaxed, |open| {
            next(open).filter(|_| self.heeds_roctx)
        });
    }

    /// Follows the control file on a thread of its own, so that launching threads need only read memory.
    ///
    /// Once the runtime has shut down, that thread does not outlast the main one.
    pub fn watch(&'static self) {
        // A forked child has its parent's memory, and none of its threads.
        if self.watched_in.swap(process::id(), Relaxed) == process::id() {
            return;
        }
        let mut follower = ControlWatcher::starting(&self.launch, self.switches.is_paused());
        self.switches.heed(&follower);
        let mask = SigSet::thread_get_mask();
        let spawned = threads::spawn(move || {
            while Rocr::current().is_some_and(Rocr::is_live) || !shard::has_main_thread_ended() {
                follower.look(ending::own_shard());
                self.switches.heed(&follower);
                std::thread::sleep(ControlWatcher::INTERVAL);
            }
            self.watched_in.store(0, Relaxed);
            // If this thread is the last, the application's exit handlers run on it.
            let _ = mask.and_then(|mask| mask.thread_set_mask());
        });
        if spawned.is_err() {
            self.watched_in.store(0, Relaxed);
        }
    }

    /// There is no thread of ours before a GPU runtime starts, but there may be markers and calls.
    #[cold]
    fn look_without_thread(&self) {
        if let Ok(mut follower) = self.early_follower.try_lock() {
            let (errno, _uncancellable) = (Errno::last_raw(), Uncancellable::begin());
            follower.look(None);
            self.switches.heed(&follower);
            Errno::set_raw(errno);
        }
    }
}
