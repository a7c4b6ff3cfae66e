//! The word that a process leaves when it cannot have a shard. It is only a file's name, which fits on a full disk too.

use std::fmt;
use std::fs::{self, File};
use std::path::Path;

use crate::Stop;

const SUFFIX: &str = ".unrecorded";

pub struct Unrecorded {
    pub(crate) host: String,
    pub(crate) pid: u32,
    pub(crate) errno: u64,
}

impl Unrecorded {
    pub(crate) fn leave(&self, launch: &Path) {
        let Self { host, pid, errno } = self;
        let _ = File::create_new(launch.join(format!("{host}-{pid}-{errno}{SUFFIX}")));
    }

    /// Those of a launch, by host and process.
    pub fn all(launch: &Path) -> Vec<Self> {
        let parse = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (process, errno) = name.to_str()?.strip_suffix(SUFFIX)?.rsplit_once('-')?;
            let (host, pid) = process.rsplit_once('-')?;
            Some(Self { host: host.to_owned(), pid: pid.parse().ok()?, errno: errno.parse().ok()? })
        };
        let mut all =
            Vec::from_iter(fs::read_dir(launch).into_iter().flatten().flatten().filter_map(parse));
        all.sort_by(|one, other| (&one.host, one.pid).cmp(&(&other.host, other.pid)));
        all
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
