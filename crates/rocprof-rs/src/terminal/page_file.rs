//! The file that `--html` names.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::failure::Failure;

#[derive(Debug, thiserror::Error)]
#[error("--html {}: that file is not a page, so it is left as it is", .0.display())]
struct NotAPage(PathBuf);

/// Refuses a file that a page must not replace.
pub fn check(file: &Path) -> Result<(), Failure> {
    match holds_other_data(file) {
        true => Err(Failure::usage(NotAPage(file.to_owned()))),
        false => Ok(()),
    }
}

/// Whether `file` is a regular file that holds something, and does not start as HTML does. Pipes
/// and devices are never read.
fn holds_other_data(file: &Path) -> bool {
    let mut start = Vec::new();
    let mut read_start = || File::open(file)?.take(4096).read_to_end(&mut start);
    file.is_file()
        && read_start().is_ok_and(|length| length > 0)
        && !start.trim_ascii_start().starts_with(b"<")
}

pub fn is_stdout(file: &Path) -> bool {
    let identity = |path: &Path| {
        fs::metadata(path)
            .ok()
            .map(|about| (about.dev(), about.ino()))
    };
    identity(file).is_some_and(|own| identity("/dev/stdout".as_ref()) == Some(own))
}
