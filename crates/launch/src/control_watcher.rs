//! Following the control file, whatever is done to it, without loading a file server.
//!
//! The file is mapped, so that a look costs a server nothing until the file changes. Only the
//! kernel reads that mapping, since a load of our own would raise SIGBUS once someone had truncated
//! the file.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::libc;
use shard::ShardWriter;

use crate::control::{CONTROL_FILE, Control};
use crate::settings::Settings;

/// NFS shows what another host wrote only when the file is opened. This is how often, in a launch
/// that is switched.
const REOPEN_WHEN_EXPECTED: Duration = Duration::from_millis(500);
/// How often the file is opened in any launch, if it cannot be mapped.
const REOPEN_WITHOUT_MAPPING: Duration = Duration::from_secs(2);
/// After a pause, kernels in flight still end, and `rocprof-rs control` waits 10 s to read of that.
const SYNC_AFTER_PAUSE: Duration = Duration::from_secs(10);

pub struct ControlWatcher {
    launch: PathBuf,
    is_local: bool,
    /// Whether the launch has ever been paused.
    expects_control: bool,
    is_paused: bool,
    /// What the last opening found, if anything.
    seen: Option<OpenedFile>,
    opened: Instant,
    looked: Instant,
    switched: Instant,
    synced: Instant,
}

struct OpenedFile {
    inode: u64,
    start: [u8; 4],
    mapping: Option<MmapRaw>,
}

impl OpenedFile {
    fn has_changed(&self) -> bool {
        self.mapping.as_ref().is_some_and(|mapping| {
            let call = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
            let expected = u32::from_ne_bytes(self.start);
            let at_once = libc::timespec {
                tv_sec: 0,
                tv_nsec: 0,
            };
            // SAFETY: the kernel checks the address and only compares the word there. The timeout
            // outlives the call.
            let outcome = unsafe {
                libc::syscall(
                    libc::SYS_futex,
                    mapping.as_ptr(),
                    call,
                    expected,
                    &raw const at_once,
                )
            };
            match Errno::result(outcome) {
                Err(Errno::EAGAIN) => true,
                // The file is empty.
                Err(Errno::EFAULT) => expected != 0,
                _ => false,
            }
        })
    }
}

impl ControlWatcher {
    /// The watcher looks at most this often, however often it is asked.
    pub const INTERVAL: Duration = Duration::from_millis(20);

    pub fn new(settings: &Settings, launch: &Path) -> Self {
        Self::starting(launch, settings.request.window.starts_paused)
    }

    /// `is_paused` holds until the file says otherwise.
    pub fn starting(launch: &Path, is_paused: bool) -> Self {
        let now = Instant::now();
        let mut watcher = Self {
            launch: launch.to_owned(),
            is_local: shard::is_local(launch),
            expects_control: is_paused,
            is_paused,
            seen: None,
            opened: now,
            looked: now,
            switched: now,
            synced: now,
        };
        watcher.reopen();
        watcher
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    /// Catches up with the file, and tells the readers of this process's `shard`, if it has one.
    ///
    /// The readers hear of a switch one look later. By then the caller has acted on it, and has
    /// recorded the dispatches from before it.
    pub fn look(&mut self, shard: Option<&ShardWriter>) {
        if self.looked.elapsed() < Self::INTERVAL {
            return;
        }
        self.looked = Instant::now();
        if let Some(shard) = shard {
            let is_draining = self.is_paused && self.synced - self.switched < SYNC_AFTER_PAUSE;
            if shard.note_switch(self.is_paused)
                || is_draining && self.synced.elapsed() > REOPEN_WHEN_EXPECTED
            {
                shard.sync();
                self.synced = Instant::now();
            }
        }
        if self.is_stale(shard.is_some_and(ShardWriter::is_copied)) {
            self.reopen();
        }
    }

    /// A file system that has no mappings for writing does not keep those for reading up to date
    /// either.
    fn is_stale(&self, distrusts_mappings: bool) -> bool {
        let mapped = self
            .seen
            .as_ref()
            .filter(|seen| seen.mapping.is_some() && !distrusts_mappings);
        if self.is_local {
            let inode = self
                .launch
                .join(CONTROL_FILE)
                .metadata()
                .map(|about| about.ino())
                .ok();
            return inode.is_some()
                && mapped.is_none_or(|seen| Some(seen.inode) != inode || seen.has_changed());
        }
        mapped.is_some_and(OpenedFile::has_changed)
            || self.expects_control && self.opened.elapsed() > REOPEN_WHEN_EXPECTED
            || mapped.is_none() && self.opened.elapsed() > REOPEN_WITHOUT_MAPPING
    }

    fn reopen(&mut self) {
        self.opened = Instant::now();
        self.seen = Control::read(&self.launch).ok().and_then(|(file, start)| {
            let mapping = MmapOptions::new()
                .len(start.len())
                .map_raw_read_only(&file)
                .ok();
            Some(OpenedFile {
                inode: file.metadata().ok()?.ino(),
                start,
                mapping,
            })
        });
        let says = self
            .seen
            .as_ref()
            .and_then(|seen| Control::says_to_pause(seen.start));
        if let Some(is_paused) = says.filter(|says| *says != self.is_paused) {
            (self.is_paused, self.switched) = (is_paused, self.opened);
            if is_paused {
                self.expects_control = true;
                Control::note_pause(&self.launch);
            }
        }
    }
}
