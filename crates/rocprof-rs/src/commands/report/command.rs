//! Reading a run, and writing its report in the formats that were asked for.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use console::Term;
use report::Report;

use super::{csv_table, screen};
use crate::merging::select;
use crate::options::subcommands::ReportOptions;
use crate::terminal::failure::Failure;
use crate::terminal::listing::{self, Format};
use crate::terminal::{messages, table};

#[derive(Debug, thiserror::Error)]
#[error("--html {}: that file is not a page, so it is left as it is", .0.display())]
struct NotAPage(PathBuf);

pub fn run(options: &ReportOptions) -> Result<(), Failure> {
    let page_file = options.html.as_deref();
    if let Some(file) = page_file.filter(|file| holds_other_data(file)) {
        return Err(Failure::usage(NotAPage(file.to_owned())));
    }
    let profile = select::read_profile(&options.path, &options.selection)?;
    let mut report = Report::new(&profile);
    if options.hide_arguments {
        report.command = launch::without_arguments(&report.command);
    }
    let next = &report.next_step;
    report.next_command = Some(next.command(&options.path, &options.selection, &report.command));
    match options.format {
        // Nothing may be mixed into the page.
        _ if page_file.is_some_and(is_stdout) => {}
        Format::Table => {
            listing::write_text(&screen::render(&report, table::width_of(&Term::stdout())))?
        }
        Format::Csv => {
            select::warn_of_notes(&options.path, &profile);
            listing::write_csv(csv_table::lines(&report.metrics, options.raw_csv))?
        }
        Format::Json => listing::write_json(&report)?,
    }
    if let Some(file) = page_file {
        fs::write(file, report::page(&profile, &report))
            .with_context(|| format!("cannot write {}", file.display()))?;
        messages::info(&format!("Wrote {}\n", file.display()));
    }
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

fn is_stdout(file: &Path) -> bool {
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
