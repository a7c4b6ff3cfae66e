//! Printing rows as an aligned table, CSV or JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Context, Result};
use console::{Alignment, Term, measure_text_width, pad_str};
use serde::Serialize;

use crate::terminal::messages;

/// For a log file.
const DEFAULT_WIDTH: usize = 132;
const SHORTEST_NAME: usize = 24;
/// Other rows are not padded to a cell that is wider.
const WIDEST_PADDING: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Table,
    Csv,
    Json,
}

/// Lines up cells under their headers. Columns that hold only numbers go to the right.
pub fn align(header: &[&str], rows: &[Vec<String>]) -> String {
    let is_number = |cell: &String| {
        cell.is_empty()
            || cell == "-"
            || cell
                .trim_start_matches(['+', '-'])
                .starts_with(|first: char| first.is_ascii_digit())
                && !cell.contains(':')
    };
    let columns: Vec<(usize, Alignment)> = (0..header.len())
        .map(|column| {
            let cells = || rows.iter().map(|row| &row[column]);
            let width = cells()
                .map(|cell| measure_text_width(cell))
                .filter(|width| *width <= WIDEST_PADDING)
                .max()
                .unwrap_or(0)
                .max(header[column].len());
            (
                width,
                if cells().all(is_number) && column + 1 < header.len() {
                    Alignment::Right
                } else {
                    Alignment::Left
                },
            )
        })
        .collect();
    let line = |cells: Vec<&str>| {
        let padded: Vec<_> = cells
            .iter()
            .zip(&columns)
            .map(|(cell, (width, side))| pad_str(cell, *width, *side, None))
            .collect();
        padded.join("  ").trim_end().to_owned() + "\n"
    };
    line(header.to_vec())
        + &rows
            .iter()
            .map(|row| line(row.iter().map(String::as_str).collect()))
            .collect::<String>()
}

/// Like [`align`], with a last column of names that are cut to fit the terminal.
pub fn with_names(
    header: &[&str],
    mut rows: Vec<Vec<String>>,
    terminal: &Term,
    name: impl Fn(usize, usize) -> String,
) -> String {
    rows.iter_mut().for_each(|row| row.push(String::new()));
    let used = align(header, &rows)
        .find('\n')
        .unwrap_or(0)
        .saturating_sub(header.last().map_or(0, |last| last.len()));
    let width = terminal
        .size_checked()
        .map_or(DEFAULT_WIDTH, |(_, columns)| columns.into());
    for (index, row) in rows.iter_mut().enumerate() {
        row[header.len() - 1] = name(index, width.saturating_sub(used).max(SHORTEST_NAME))
            .replace(char::is_control, " ");
    }
    align(header, &rows)
}

/// A cell for what may not be known.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!(
        "{} {}",
        indicatif::HumanCount(count),
        if count == 1 { one } else { many }
    )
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
    let bytes = match format {
        Format::Table => messages::printable(&table()).into_bytes(),
        Format::Json => (serde_json::to_string_pretty(&Listing {
            schema_version: 1,
            lists: [(name, items)].into(),
        })? + "\n")
            .into_bytes(),
        Format::Csv => {
            let mut writer = csv::Writer::from_writer(Vec::new());
            items.iter().try_for_each(|item| writer.serialize(item))?;
            writer.into_inner()?
        }
    };
    write(bytes)
}

pub fn write_text(text: &str) -> Result<()> {
    write(messages::printable(text))
}

pub fn write_csv(lines: export::Lines) -> Result<()> {
    if lines.has_guards {
        messages::warning(recording::files::formulas::NOTICE);
    }
    write(lines.into_bytes())
}

pub fn write(text: impl AsRef<[u8]>) -> Result<()> {
    match io::stdout().write_all(text.as_ref()) {
        // As with `| head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to stdout"),
    }
}
