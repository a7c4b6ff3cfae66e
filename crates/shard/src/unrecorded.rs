//! The word that a process leaves when it cannot have a shard.

use std::fmt;
use std::path::Path;

use crate::{MarkerFiles, Stop};

const FILES: MarkerFiles = MarkerFiles(".unrecorded");

pub struct Unrecorded {
    pub(crate) host: String,
    pub(crate) pid: u32,
    pub(crate) errno: u64,
}

impl Unrecorded {
    pub(crate) fn leave(&self, launch: &Path) {
        FILES.create(launch, &self.host, self.pid, self.errno);
    }

    /// Those of a launch, by host and process.
    pub fn all(launch: &Path) -> Vec<Self> {
        let parse = |(host, pid, errno): (_, _, String)| {
            Some(Self {
                host,
                pid,
                errno: errno.parse().ok()?,
            })
        };
        FILES.list(launch).into_iter().filter_map(parse).collect()
    }
}

impl fmt::Display for Unrecorded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { host, pid, .. }, cause) = (self, Stop::LateErrno(self.errno as i32));
        write!(
            out,
            "process {pid} on {host} could not create its shard, and is not recorded: {cause}"
        )
    }
}
