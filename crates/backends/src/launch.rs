//! The launch that this process belongs to.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, process};

use launch::{Request, Settings};
use shard::Domain;

use crate::window::{Pause, Window};

#[derive(Clone, Copy)]
pub enum Fate {
    Recorded,
    /// It only adds to its kernel's [`crate::skips::Skips`].
    Skipped(Pause),
    Ignored,
}

pub struct Launch {
    pub folder: PathBuf,
    pub request: Request,
    pub window: Window,
    /// Whether this is the stand-in of the event sets, which records nothing.
    pub is_guest: bool,
    /// A bit for each of the request's.
    domains: u32,
}

impl Launch {
    /// `None` in a process that is not to be recorded. A worker may set its rank after it was forked.
    pub fn get() -> Option<&'static Self> {
        Self::of_any_rank().filter(|launch| {
            ::launch::rank_of_this_process().is_none_or(|rank| launch.request.wants(rank.index))
        })
    }

    pub fn of_any_rank() -> Option<&'static Self> {
        static LAUNCH: OnceLock<Option<Launch>> = OnceLock::new();
        let read = || {
            let file = PathBuf::from(env::var_os(launch::LAUNCH_VARIABLE)?);
            let settings = Settings::read(&file)
                .inspect_err(|error| complain(&file, error))
                .ok()?;
            let folder = file.parent()?.to_owned();
            let domains = settings
                .request
                .domains
                .iter()
                .map(|domain| 1 << *domain as u32)
                .sum();
            Some(Self {
                window: Window::new(&settings, &folder),
                folder,
                is_guest: false,
                domains,
                request: settings.request,
            })
        };
        // Reading allocates, and may happen inside a marker that a signal handler's `fork` interrupts.
        LAUNCH
            .get_or_init(|| crate::threads::without_signals(read))
            .as_ref()
    }

    pub fn of_guest() -> Self {
        let (settings, nowhere) = (Settings::default(), PathBuf::from("/dev/null"));
        Self {
            window: Window::new(&settings, &nowhere),
            folder: nowhere,
            is_guest: true,
            domains: 0,
            request: settings.request,
        }
    }

    pub fn rocm_root() -> Option<PathBuf> {
        env::var_os(launch::ROOT_VARIABLE).map(PathBuf::from)
    }

    pub fn traces(&self, domain: Domain) -> bool {
        self.domains & (1 << domain as u32) != 0
    }

    /// Whether a dispatch that is launched now gets records.
    pub fn records_dispatches(&self) -> bool {
        matches!(self.fate(), Fate::Recorded)
    }

    /// What becomes of a dispatch that is launched now.
    pub fn fate(&self) -> Fate {
        if self.is_guest || !self.request.records_dispatches() {
            return Fate::Ignored;
        }
        match self.window.pause() {
            None => Fate::Recorded,
            Some(pause) if self.request.pass.has_others => Fate::Skipped(pause),
            Some(_) => Fate::Ignored,
        }
    }
}

/// With no shard, this is the only way left to say so.
pub fn complain(folder: &Path, error: &io::Error) {
    let (pid, folder) = (process::id(), folder.display());
    let _ = writeln!(
        io::stderr(),
        "rocprof-rs: process {pid} is not recorded: {folder}: {error}"
    );
}
