//! Whether to record now: the application's own pauses, the collection periods, and `rocprof-rs control`.

use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use shard::{Domain, Settings, Switches};

use crate::{clock, threads};

const REFRESH: Duration = Duration::from_millis(500);

pub struct Window {
    /// Resumes less pauses. Above 0 is recording.
    regions: AtomicI64,
    heeds_roctx: bool,
    counts_regions: bool,
    switches: Switches,
}

impl Window {
    pub fn new(settings: &Settings, launch: &Path) -> Self {
        let request = &settings.request;
        Self {
            regions: AtomicI64::new((!request.window.selected_regions).into()),
            heeds_roctx: request.window.selected_regions
                || request.domains.contains(&Domain::Marker),
            counts_regions: request.window.counts_regions,
            switches: Switches::new(settings, launch),
        }
    }

    pub fn is_open(&self) -> bool {
        self.regions.load(Relaxed) > 0 && self.switches.are_on(clock::now)
    }

    /// `roctxProfilerResume` or `roctxProfilerPause`.
    pub fn switch(&self, resumes: bool) {
        let step = if resumes { 1 } else { -1 };
        let next = |open: i64| {
            Some(if self.counts_regions { (open + step).max(0) } else { resumes.into() })
        };
        let _ = self
            .regions
            .fetch_update(Relaxed, Relaxed, |open| next(open).filter(|_| self.heeds_roctx));
    }

    /// Where a switch is expected, keeps looking for one from another host.
    pub fn watch(&'static self) {
        if self.switches.expects_control {
            let _ = threads::spawn(|| {
                loop {
                    std::thread::sleep(REFRESH);
                    self.switches.refresh();
                }
            });
        }
    }
}
