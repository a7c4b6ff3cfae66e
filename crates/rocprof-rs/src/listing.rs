//! Printing rows as an aligned table, CSV or JSON.

use std::io::{self, Write};

use anyhow::{Context, Result};
use console::{Alignment, measure_text_width, pad_str};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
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
            || cell.starts_with(|first: char| first.is_ascii_digit()) && !cell.contains(':')
    };
    let columns: Vec<(usize, Alignment)> = (0..header.len())
        .map(|column| {
            let cells = || rows.iter().map(|row| &row[column]);
            let width = cells()
                .map(|cell| measure_text_width(cell))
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
        + &rows.iter().map(|row| line(row.iter().map(String::as_str).collect())).collect::<String>()
}

/// Prints `items` on stdout. Their field names are the CSV's columns and the JSON's keys.
pub fn print<T: Serialize>(
    format: Format,
    items: &[T],
    table: impl FnOnce() -> String,
) -> Result<()> {
    let bytes = match format {
        Format::Table => table().into_bytes(),
        Format::Json => (serde_json::to_string_pretty(items)? + "\n").into_bytes(),
        Format::Csv => {
            let mut writer = csv::Writer::from_writer(Vec::new());
            items.iter().try_for_each(|item| writer.serialize(item))?;
            writer.into_inner()?
        }
    };
    write(bytes)
}

pub fn write(text: impl AsRef<[u8]>) -> Result<()> {
    match io::stdout().write_all(text.as_ref()) {
        // As with `| head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to stdout"),
    }
}
