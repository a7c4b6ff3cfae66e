//! Whether to record now: the application's own pauses, the collection periods, and `rocprof-rs control`.

use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use shard::{Control, Domain, Period, Settings};

use crate::{clock, threads};

const REFRESH: Duration = Duration::from_millis(500);

pub struct Window {
    /// Resumes less pauses. Above 0 is recording.
    regions: AtomicI64,
    heeds_roctx: bool,
    counts_regions: bool,
    periods: Vec<Period>,
    /// Time 0 of the periods, on this host's boot clock.
    origin: u64,
    control: Option<Control>,
    expects_control: bool,
}

impl Window {
    pub fn new(settings: &Settings, launch: &Path) -> Self {
        let (request, (boot, wall)) = (&settings.request, clock::both());
        Self {
            regions: AtomicI64::new((!request.window.selected_regions).into()),
            heeds_roctx: request.window.selected_regions
                || request.domains.contains(&Domain::Marker),
            counts_regions: request.window.counts_regions,
            periods: request.window.periods.clone(),
            origin: boot.0.wrapping_sub(wall.wrapping_sub(settings.pass_started)),
            control: Control::map(launch).ok(),
            expects_control: request.window.starts_paused,
        }
    }

    pub fn is_open(&self) -> bool {
        // Another host's clock may be a little behind the launcher's.
        let elapsed = || (clock::now().0.wrapping_sub(self.origin) as i64).max(0) as u64;
        self.regions.load(Relaxed) > 0
            && self.control.as_ref().is_none_or(|control| !control.is_paused())
            && (self.periods.is_empty() || shard::is_collecting(&self.periods, elapsed()))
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

    /// Where a switch is expected, keeps looking for one from another host. All runs doing so would load the file server.
    pub fn watch(&'static self) {
        if let Some(control) = self.control.as_ref().filter(|_| self.expects_control) {
            let _ = threads::spawn(|| {
                loop {
                    std::thread::sleep(REFRESH);
                    control.refresh();
                }
            });
        }
    }
}
