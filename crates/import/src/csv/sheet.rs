//! A CSV file as rocprofv3 wrote it, or as a spreadsheet saved it again.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use csv::{ByteRecord, Reader, ReaderBuilder, Terminator};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::header::{Layout, column_names, is_blank, is_header, text_of};
use super::numbers;
use crate::error::{CellFlaw, ImportError, Result};
use crate::text;

const LONGEST_LINE: usize = 4 << 20;
/// The header is looked for this far into a file.
const LONGEST_TITLE: u64 = 64 << 10;
/// A column's index, or `None` if the file does not have it. Its cells then read as empty.
pub type Column = Option<usize>;

/// A file that is being read, at one of its rows.
pub struct Sheet {
    pub path: PathBuf,
    reader: Reader<Box<dyn Read>>,
    separator: u8,
    pub headers: Vec<String>,
    record: ByteRecord,
    /// The lines above the header.
    lines_before: u64,
    /// The file's decimal mark, once a number has needed it.
    decimal_mark: OnceCell<Option<char>>,
}

/// Fails on a row that is too long, before it has taken the memory.
struct Bounded<R> {
    inner: R,
    since_newline: usize,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.since_newline = buffer[..count]
            .iter()
            .rposition(|byte| b"\r\n".contains(byte))
            .map_or(self.since_newline + count, |last| count - last);
        if self.since_newline > LONGEST_LINE {
            return Err(io::Error::other(format!(
                "a line is longer than the limit of {} MiB",
                LONGEST_LINE >> 20
            )));
        }
        Ok(count)
    }
}

impl Sheet {
    pub fn open(path: &Path) -> Result<Self> {
        let unreadable = |error: io::Error| ImportError::unreadable(path, error);
        let mut text = Bounded {
            inner: text::open(path).map_err(unreadable)?,
            since_newline: 0,
        };
        let mut start = Vec::new();
        text.by_ref()
            .take(LONGEST_TITLE)
            .read_to_end(&mut start)
            .map_err(unreadable)?;
        let Layout {
            title_bytes,
            separator,
            stray_row,
        } = Layout::of(&start);
        if let Some(line) = stray_row {
            return Err(ImportError::RowAboveHeader {
                path: path.to_owned(),
                line,
            });
        }
        // The reader counts lines right only if it takes a carriage return for a part of the row.
        let terminator = if start.contains(&b'\n') {
            Terminator::Any(b'\n')
        } else {
            Terminator::CRLF
        };
        let lines_before = start
            .drain(..title_bytes)
            .filter(|byte| *byte == b'\n')
            .count() as u64;
        let whole: Box<dyn Read> = Box::new(io::Cursor::new(start).chain(text));
        let mut reader = ReaderBuilder::new()
            .delimiter(separator)
            .terminator(terminator)
            .flexible(true)
            .buffer_capacity(1 << 16)
            .from_reader(whole);
        Ok(Self {
            path: path.to_owned(),
            headers: column_names(
                reader
                    .byte_headers()
                    .map_err(|error| unreadable(error.into()))?,
            ),
            reader,
            separator,
            record: ByteRecord::new(),
            lines_before,
            decimal_mark: OnceCell::new(),
        })
    }

    /// The first of these columns that the file has. `rocpd convert` spells them in another letter
    /// case.
    pub fn column(&self, names: &[&str]) -> Column {
        names.iter().find_map(|name| {
            self.headers
                .iter()
                .position(|header| header.eq_ignore_ascii_case(name))
        })
    }

    /// Like [`Self::column`], for a column that the file must have.
    pub fn need(&self, column: &'static str) -> Result<Column> {
        let missing = || ImportError::MissingColumn {
            path: self.path.clone(),
            column,
        };
        self.column(&[column]).map(Some).ok_or_else(missing)
    }

    /// The file and the line of the current row.
    pub fn place(&self) -> String {
        format!(
            "{}:{}",
            self.path.display(),
            self.record.position().map_or(0, |at| at.line()) + self.lines_before
        )
    }

    /// Moves to the next row that has anything in it.
    pub fn advance(&mut self) -> Result<bool> {
        // What is wrong with a line of text, unless it turns out to be the title of a file that was
        // joined on.
        let mut unless_title = None;
        while self
            .reader
            .read_byte_record(&mut self.record)
            .map_err(|error| ImportError::unreadable(&self.path, error))?
        {
            if is_blank(self.record.as_slice()) {
                continue;
            }
            // Each row of each kind of file has a number in it.
            let has_number = self
                .record
                .iter()
                .any(|cell| cell.first().is_some_and(u8::is_ascii_digit));
            if !has_number && is_header(self.record.iter()) {
                let names = column_names(&self.record);
                if names
                    .join(",")
                    .eq_ignore_ascii_case(&self.headers.join(","))
                {
                    unless_title = None;
                    continue;
                }
                return Err(ImportError::OtherHeader {
                    place: self.place(),
                });
            }
            if self.record.len() < self.headers.len()
                || !self.record.iter().skip(self.headers.len()).all(is_blank)
            {
                let misfit = ImportError::RowMisfit {
                    place: self.place(),
                    fields: self.record.len(),
                    columns: self.headers.len(),
                };
                if has_number && self.record.len() > 2 {
                    return Err(unless_title.unwrap_or(misfit));
                }
                unless_title.get_or_insert(misfit);
                continue;
            }
            return unless_title.map_or(Ok(true), Err);
        }
        unless_title.map_or(Ok(false), Err)
    }

    pub fn bytes(&self, column: Column) -> &[u8] {
        column
            .and_then(|column| self.record.get(column))
            .unwrap_or_default()
            .trim_ascii()
    }

    pub fn text(&self, column: Column) -> Cow<'_, str> {
        text_of(self.bytes(column))
    }

    /// A hash of the cells in the current row, without an index that pandas has added.
    pub fn fingerprint(&self) -> u64 {
        let is_named = |name: &String| !name.is_empty() && !name.starts_with("Unnamed: ");
        let cells = self
            .record
            .iter()
            .zip(&self.headers)
            .filter(|(_, name)| is_named(name));
        cells.fold(0, |hash, (cell, _)| {
            xxh3_64_with_seed(cell.trim_ascii(), hash)
        })
    }

    fn refuse<T>(&self, column: Column, flaw: CellFlaw) -> Result<T> {
        Err(ImportError::BadCell {
            place: self.place(),
            column: column
                .map(|column| self.headers[column].clone())
                .unwrap_or_default(),
            text: self.text(column).into_owned(),
            flaw,
        })
    }

    /// `None` for an empty cell or a missing column.
    pub fn whole(&self, column: Column) -> Result<Option<u64>> {
        let text = self.text(column);
        match text.parse() {
            Ok(number) => Ok(Some(number)),
            _ if text.is_empty() => Ok(None),
            _ if text.contains(['e', 'E']) && self.real(column).is_ok() => {
                self.refuse(column, CellFlaw::Rounded)
            }
            _ => match numbers::whole(&text) {
                None => self.refuse(column, CellFlaw::NotWhole),
                number => Ok(number),
            },
        }
    }

    /// A whole number, cut down to fit 32 bits.
    pub fn small(&self, column: Column) -> Result<Option<u32>> {
        Ok(self
            .whole(column)?
            .map(|number| number.min(u32::MAX.into()) as u32))
    }

    /// A number's decimal mark is the one that its own spelling shows, or else the file's.
    pub fn real(&self, column: Column) -> Result<Option<f64>> {
        let text = self.text(column);
        if let Some(value) = numbers::plain(&text) {
            return Ok(Some(value));
        }
        let mark = match numbers::decimal_mark(&text) {
            None if numbers::whole(text.trim_start_matches(['-', '+'])).is_some()
                && text.contains(['.', ',']) =>
            {
                *self.decimal_mark.get_or_init(|| self.find_decimal_mark())
            }
            own => own.or(Some('.')),
        };
        match mark.map(|mark| numbers::real(&text, mark)) {
            _ if text.is_empty() => Ok(None),
            Some(Some(value)) => Ok(value.is_finite().then_some(value)),
            Some(None) => self.refuse(column, CellFlaw::NotANumber),
            None => self.refuse(column, CellFlaw::AmbiguousMark),
        }
    }

    /// The mark of the first number that shows one. If none does, commas between the cells go with
    /// decimal points.
    fn find_decimal_mark(&self) -> Option<char> {
        let mut again = Self::open(&self.path).ok()?;
        let is_name = |column: &usize| self.headers[*column].to_lowercase().ends_with("name");
        let columns: Vec<usize> = (0..self.headers.len())
            .filter(|column| !is_name(column))
            .collect();
        while again.advance().unwrap_or(false) {
            let shown = columns
                .iter()
                .find_map(|column| numbers::decimal_mark(&again.text(Some(*column))));
            if shown.is_some() {
                return shown;
            }
        }
        (self.separator == b',').then_some('.')
    }
}
