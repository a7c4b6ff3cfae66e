//! The file in a launch's folder through which `rocprof-rs control`, or anyone, switches its
//! processes.
//!
//! Only its first byte counts. Each process has a
//! [`ControlWatcher`](crate::control_watcher::ControlWatcher) of it.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

pub const CONTROL_FILE: &str = "control";
/// A folder that stays once the launch has been paused.
const WAS_PAUSED: &str = "paused";
const RECORDING: u8 = b'1';
const PAUSED: u8 = b'0';

pub struct Control;

fn byte(is_paused: bool) -> [u8; 1] {
    [if is_paused { PAUSED } else { RECORDING }]
}

impl Control {
    pub fn create(launch: &Path, is_paused: bool) -> io::Result<()> {
        fs::write(launch.join(CONTROL_FILE), byte(is_paused))
    }

    /// Changes the file in place, which is what processes notice soonest.
    pub fn switch(launch: &Path, is_paused: bool) -> io::Result<()> {
        let file = Self::open(launch, OpenOptions::new().write(true))?;
        if is_paused {
            Self::note_pause(launch);
        }
        file.write_all_at(&byte(is_paused), 0)?;
        file.sync_data()
    }

    pub fn is_paused_at(launch: &Path) -> bool {
        Self::read(launch).is_ok_and(|(_, start)| Self::says_to_pause(start) == Some(true))
    }

    pub fn was_ever_paused_at(launch: &Path) -> bool {
        launch.join(WAS_PAUSED).exists()
    }

    pub(crate) fn note_pause(launch: &Path) {
        let _ = fs::create_dir(launch.join(WAS_PAUSED));
    }

    /// The open control file, and its first four bytes, padded with zeros.
    pub(crate) fn read(launch: &Path) -> io::Result<(File, [u8; 4])> {
        let file = Self::open(launch, OpenOptions::new().read(true))?;
        let mut start = [0; 4];
        file.read_at(&mut start, 0)?;
        Ok((file, start))
    }

    /// `None` if the file says neither to pause nor to record, as for a moment during `echo 1 >`.
    pub(crate) fn says_to_pause([first, ..]: [u8; 4]) -> Option<bool> {
        [PAUSED, RECORDING]
            .contains(&first)
            .then_some(first == PAUSED)
    }

    /// Opening must not block if someone has put a pipe in the file's place.
    fn open(launch: &Path, options: &mut OpenOptions) -> io::Result<File> {
        options
            .custom_flags(nix::libc::O_NONBLOCK)
            .open(launch.join(CONTROL_FILE))
    }
}
