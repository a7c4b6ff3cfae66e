//! The file in a launch's folder through which `rocprof-rs control` switches its processes.
//!
//! Its one byte is changed in place. Processes map it, so that looking costs no system call.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use memmap2::{MmapOptions, MmapRaw};

pub const CONTROL_FILE: &str = "control";
/// A folder that stays once the launch has been paused.
const WAS_PAUSED: &str = "paused";
const RECORDING: u8 = b'1';
const PAUSED: u8 = b'0';

pub struct Control {
    path: PathBuf,
    state: MmapRaw,
}

fn byte(is_paused: bool) -> [u8; 1] {
    [if is_paused { PAUSED } else { RECORDING }]
}

impl Control {
    pub fn create(launch: &Path, is_paused: bool) -> io::Result<()> {
        fs::write(launch.join(CONTROL_FILE), byte(is_paused))
    }

    pub fn switch(launch: &Path, is_paused: bool) -> io::Result<()> {
        let file = OpenOptions::new().write(true).open(launch.join(CONTROL_FILE))?;
        if is_paused {
            let _ = fs::create_dir(launch.join(WAS_PAUSED));
        }
        file.write_all_at(&byte(is_paused), 0)?;
        file.sync_data()
    }

    pub fn is_paused_at(launch: &Path) -> bool {
        fs::read(launch.join(CONTROL_FILE)).is_ok_and(|state| state.starts_with(&[PAUSED]))
    }

    pub fn was_ever_paused_at(launch: &Path) -> bool {
        launch.join(WAS_PAUSED).exists()
    }

    pub fn map(launch: &Path) -> io::Result<Self> {
        let path = launch.join(CONTROL_FILE);
        let file = File::open(&path)?;
        // Reading beyond the end of a file would raise SIGBUS.
        file.read_exact_at(&mut [0], 0)?;
        Ok(Self { state: MmapOptions::new().len(1).map_raw_read_only(&file)?, path })
    }

    pub fn is_paused(&self) -> bool {
        // SAFETY: the byte is mapped as long as `self` lives.
        unsafe { self.state.as_ptr().read_volatile() == PAUSED }
    }

    /// NFS shows what another host wrote only when the file is opened.
    pub fn refresh(&self) {
        let _ = File::open(&self.path).and_then(|file| file.read_at(&mut [0], 0));
    }
}
