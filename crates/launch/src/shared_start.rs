//! How ranks agree on the time in an output name, before they can know their launch's folder.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use shard::Rank;

use crate::rendezvous::{self, JobId};
use crate::request::Request;

const FOLDER_PREFIX: &str = ".rocprof-rs-";

/// A hidden folder that holds the time at which a job's first rank came.
#[derive(Clone, Debug)]
pub struct SharedStart(PathBuf);

impl SharedStart {
    /// `parent` must be the same folder for all ranks.
    pub fn join(parent: &Path, job: &JobId, rank: Rank) -> io::Result<Self> {
        rendezvous::join(parent, FOLDER_PREFIX, job, rank, |_| Ok(())).map(Self)
    }

    pub fn time(&self) -> Option<SystemTime> {
        rendezvous::started(&self.0)
    }

    /// Removes the folder, unless a rank that `request` profiles has yet to read it.
    pub fn remove_if_read_by_all(&self, request: &Request) -> io::Result<()> {
        if rendezvous::is_full(&self.0, request) {
            fs::remove_dir_all(&self.0)?;
        }
        Ok(())
    }
}
