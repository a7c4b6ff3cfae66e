//! What switches recording on and off from outside the application: the collection periods, and `rocprof-rs control`.

use std::path::Path;

use crate::periods::is_collecting;
use crate::{Control, Period, Settings, Timestamp, clock};

pub struct Switches {
    periods: Vec<Period>,
    /// Time 0 of the periods, on this host's boot clock.
    origin: u64,
    control: Option<Control>,
    /// Only then is the file read again and again. All runs doing so would load the file server.
    pub expects_control: bool,
}

impl Switches {
    pub fn new(settings: &Settings, launch: &Path) -> Self {
        let (window, (boot, wall)) = (&settings.request.window, clock::both());
        Self {
            periods: window.periods.clone(),
            origin: boot.0.wrapping_sub(wall.wrapping_sub(settings.pass_started)),
            control: Control::map(launch).ok(),
            expects_control: window.starts_paused,
        }
    }

    #[inline]
    pub fn are_on(&self, now: impl FnOnce() -> Timestamp) -> bool {
        // Another host's clock may be a little behind the launcher's.
        let elapsed = || (now().0.wrapping_sub(self.origin) as i64).max(0) as u64;
        self.control.as_ref().is_none_or(|control| !control.is_paused())
            && (self.periods.is_empty() || is_collecting(&self.periods, elapsed()))
    }

    /// Looks for a switch from another host, if one is expected.
    pub fn refresh(&self) {
        self.control.iter().filter(|_| self.expects_control).for_each(Control::refresh);
    }
}
