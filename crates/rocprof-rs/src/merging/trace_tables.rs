//! Delivering rocprofv3's summary tables, which `-S`, `-D` and `--summary-groups` ask for.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use launch::Output;

use crate::options::output::SummaryDestination;
use crate::terminal::{listing, messages};

/// Prints the tables, or writes them beside `output`'s other files and returns the file.
pub fn deliver(
    tables: &str,
    destination: &SummaryDestination,
    output: &Output,
) -> Result<Option<PathBuf>> {
    match destination {
        SummaryDestination::Stderr => messages::asked_for(&indent(tables)),
        SummaryDestination::Stdout => listing::write_text(&indent(tables))?,
        SummaryDestination::File { suffix } => {
            let file = output.with_suffix(suffix);
            write_whole(tables, output.folder(), &file)
                .with_context(|| format!("cannot write {}", file.display()))?;
            return Ok(Some(file));
        }
    }
    Ok(None)
}

/// Indents each line that is not empty, as rocprofv3 does on a terminal.
fn indent(tables: &str) -> String {
    let indented = |line: &str| match line {
        "\n" => line.to_owned(),
        _ => format!("    {line}"),
    };
    tables.split_inclusive('\n').map(indented).collect()
}

/// Makes `file` appear whole, by way of a draft in `folder`.
fn write_whole(text: &str, folder: &Path, file: &Path) -> io::Result<()> {
    let mut draft = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.persist(file)?;
    Ok(())
}
