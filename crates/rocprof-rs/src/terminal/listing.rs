//! Writing to stdout: lists as a table, CSV or JSON, and plain text.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::terminal::messages;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Table,
    Csv,
    Json,
}

#[derive(Serialize)]
struct Listing<'a, T> {
    schema_version: u32,
    #[serde(flatten)]
    lists: BTreeMap<&'a str, &'a [T]>,
}

/// Prints `items` on stdout. Their field names are the CSV's columns and the keys in the JSON's
/// list called `name`.
pub fn print<T: Serialize>(
    format: Format,
    name: &str,
    items: &[T],
    table: impl FnOnce() -> String,
) -> Result<()> {
    match format {
        Format::Table => write_text(&table()),
        Format::Json => write_json(&Listing {
            schema_version: 1,
            lists: [(name, items)].into(),
        }),
        Format::Csv => {
            let mut writer = csv::Writer::from_writer(Vec::new());
            items.iter().try_for_each(|item| writer.serialize(item))?;
            write(writer.into_inner()?)
        }
    }
}

/// Writes text that may hold names from a recording, with control characters escaped.
pub fn write_text(text: &str) -> Result<()> {
    write(messages::printable(text))
}

/// Writes CSV, and warns if a cell had to be guarded against spreadsheets.
pub fn write_csv(lines: export::Lines) -> Result<()> {
    if lines.has_guards {
        messages::warning(recording::files::formulas::NOTICE);
    }
    write(lines.into_bytes())
}

pub fn write_json(value: &impl Serialize) -> Result<()> {
    write(serde_json::to_string_pretty(value)? + "\n")
}

pub fn write(text: impl AsRef<[u8]>) -> Result<()> {
    match io::stdout().write_all(text.as_ref()) {
        // The reader has seen enough, as with `| head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to stdout"),
    }
}
