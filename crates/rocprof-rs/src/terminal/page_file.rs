//! The file that `--html` names.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::terminal::failure::Failure;
use crate::terminal::messages;

#[derive(Debug, thiserror::Error)]
#[error("--html {}: that file is not a page, so it is left as it is", .0.display())]
struct NotAPage(PathBuf);

/// Refuses a file that a page must not replace.
pub fn check(file: Option<&Path>) -> Result<(), Failure> {
    match file.filter(|file| holds_other_data(file)) {
        Some(file) => Err(Failure::usage(NotAPage(file.to_owned()))),
        None => Ok(()),
    }
}

pub fn write(file: &Path, page: &str) -> Result<(), Failure> {
    fs::write(file, page).with_context(|| format!("cannot write {}", file.display()))?;
    messages::info(&format!("Wrote {}\n", file.display()));
    Ok(())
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

/// If it is, nothing else may be printed.
pub fn is_stdout(file: &Path) -> bool {
    let identity = |path: &Path| {
        fs::metadata(path)
            .ok()
            .map(|about| (about.dev(), about.ino()))
    };
    identity(file).is_some_and(|own| identity("/dev/stdout".as_ref()) == Some(own))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_may_replace_only_a_page_or_an_empty_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (content, is_kept) in [
            ("", false),
            ("\n<!DOCTYPE html>", false),
            ("Kind,Name", true),
        ] {
            fs::write(&file, content).unwrap();
            assert_eq!(holds_other_data(file.path()), is_kept, "{content}");
        }
    }
}
