//! What switches recording on and off from outside the application: the collection periods, and the
//! control file.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use shard::{Timestamp, clock};

use crate::control_watcher::ControlWatcher;
use crate::periods::{Period, is_collecting};
use crate::settings::Settings;

pub struct RecordingSwitch {
    periods: Vec<Period>,
    /// Time 0 of the periods, on this host's boot clock.
    origin: u64,
    is_paused: AtomicBool,
}

impl RecordingSwitch {
    pub fn new(settings: &Settings, watcher: &ControlWatcher) -> Self {
        let (boot, wall) = clock::both();
        Self {
            periods: settings.request.window.periods.clone(),
            origin: boot
                .0
                .wrapping_sub(wall.wrapping_sub(settings.pass_started)),
            is_paused: AtomicBool::new(watcher.is_paused()),
        }
    }

    /// Whether both the collection periods and the control file say to record. It makes no system
    /// call.
    #[inline]
    pub fn is_recording(&self, now: impl FnOnce() -> Timestamp) -> bool {
        // Another host's clock may be a little behind the launcher's.
        let elapsed = || (now().0.wrapping_sub(self.origin) as i64).max(0) as u64;
        !self.is_paused() && (self.periods.is_empty() || is_collecting(&self.periods, elapsed()))
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.is_paused.load(Relaxed)
    }

    /// Takes over what `watcher` has last found in the control file.
    pub fn sync_with(&self, watcher: &ControlWatcher) {
        if watcher.is_paused() != self.is_paused() {
            self.is_paused.store(watcher.is_paused(), Relaxed);
        }
    }
}
