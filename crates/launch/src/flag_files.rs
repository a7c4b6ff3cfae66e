//! Empty files in a launch's folder whose names say something of a process. A name fits on a full
//! disk too.

use std::fmt::Display;
use std::fs::{self, File};
use std::path::Path;

/// The files named `HOST-PID-VALUE` and this suffix. A value has no hyphen.
pub struct FlagFiles(pub &'static str);

impl FlagFiles {
    pub fn create(&self, launch: &Path, host: &str, pid: u32, value: impl Display) {
        let _ = File::create_new(launch.join(format!("{host}-{pid}-{value}{}", self.0)));
    }

    /// Each file's host, process id and value, in that order.
    pub fn list(&self, launch: &Path) -> Vec<(String, u32, String)> {
        let parse = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (process, value) = name.to_str()?.strip_suffix(self.0)?.rsplit_once('-')?;
            let (host, pid) = process.rsplit_once('-')?;
            Some((host.to_owned(), pid.parse().ok()?, value.to_owned()))
        };
        let entries = fs::read_dir(launch).into_iter().flatten().flatten();
        let mut all = Vec::from_iter(entries.filter_map(parse));
        all.sort();
        all
    }
}
