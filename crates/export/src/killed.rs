//! The word that a launcher leaves when a signal has killed its application, which need not have had a shard.

use std::fs::{self, File};
use std::path::Path;

use crate::roster;

/// It is only a file's name, which fits on a full disk too.
const SUFFIX: &str = ".killed";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Killed {
    pub(crate) host: String,
    pub(crate) pid: u32,
    pub(crate) signal: String,
}

impl Killed {
    /// `signal` is a name such as `SIGSEGV`.
    pub fn leave(launch: &Path, pid: u32, signal: &str) {
        let _ = File::create_new(
            launch.join(format!("{}-{pid}-{signal}{SUFFIX}", roster::this_host())),
        );
    }

    pub(crate) fn all(launch: &Path) -> impl Iterator<Item = Self> + use<> {
        let parse = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (process, signal) = name.to_str()?.strip_suffix(SUFFIX)?.rsplit_once('-')?;
            let (host, pid) = process.rsplit_once('-')?;
            Some(Self { host: host.to_owned(), pid: pid.parse().ok()?, signal: signal.to_owned() })
        };
        fs::read_dir(launch).into_iter().flatten().flatten().filter_map(parse)
    }
}
