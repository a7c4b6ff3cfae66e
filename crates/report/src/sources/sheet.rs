//! A CSV file as rocprofv3 wrote it, or as a spreadsheet saved it again.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use csv::{ByteRecord, Reader, ReaderBuilder, Terminator};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::numbers;

const LONGEST_LINE: usize = 4 << 20;
/// The header is looked for this far into a file.
const LONGEST_TITLE: u64 = 64 << 10;
const SEPARATORS: [u8; 3] = [b'\t', b';', b','];
/// The header of each kind of file has one of these.
const KEY_COLUMNS: [&str; 5] = [
    "Kernel_Name",
    "KernelName",
    "Start_Timestamp",
    "Node_Id",
    "TotalDurationNs",
];
const NO_BREAK_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];

pub struct Sheet {
    pub path: PathBuf,
    reader: Reader<Box<dyn Read>>,
    separator: u8,
    pub headers: Vec<String>,
    record: ByteRecord,
    lines_before: u64,
    /// The file's own, once a number has needed it.
    decimal_mark: OnceCell<Option<char>>,
}

/// Fails on a row that is too long, before it has taken the memory.
struct Bounded<R> {
    inner: R,
    since_newline: usize,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.since_newline = buffer[..count]
            .iter()
            .rposition(|byte| b"\r\n".contains(byte))
            .map_or(self.since_newline + count, |last| count - last);
        if self.since_newline > LONGEST_LINE {
            return Err(std::io::Error::other(format!(
                "a line is longer than the limit of {} MiB",
                LONGEST_LINE >> 20
            )));
        }
        Ok(count)
    }
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| b" \t\r\n,;\"".contains(byte))
}

/// A spreadsheet may have saved it in the Windows code page, and a web page gives it no-break spaces.
fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    let bytes = export::formulas::unguarded(bytes.trim_ascii());
    let text = str::from_utf8(bytes).map_or_else(
        |_| {
            encoding_rs::WINDOWS_1252
                .decode_without_bom_handling(bytes)
                .0
        },
        Into::into,
    );
    if text.is_ascii() {
        text
    } else {
        text.replace(NO_BREAK_SPACES, " ").trim().to_owned().into()
    }
}

/// Where files have been joined, a header begins with its file's byte-order mark.
fn column_name(bytes: &[u8]) -> String {
    text_of(bytes)
        .trim_matches(['\u{feff}', '"', ' '])
        .to_owned()
}

fn column_names(record: &ByteRecord) -> Vec<String> {
    let mut names: Vec<String> = record.iter().map(column_name).collect();
    names.truncate(
        names
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |last| last + 1),
    );
    names
}

fn is_header<'a>(cells: impl Iterator<Item = &'a [u8]>) -> bool {
    let names: Vec<String> = cells
        .map(column_name)
        .filter(|name| !name.is_empty())
        .collect();
    let is_key = |name: &String| KEY_COLUMNS.iter().any(|key| name.eq_ignore_ascii_case(key));
    names.len() > 1 && names.iter().any(is_key)
}

/// The header, and the number of bytes before it. Those may be a title, or the line in which Excel names the separator.
fn find_header(start: &[u8]) -> (usize, &[u8]) {
    let lines = start
        .split(|byte| b"\r\n".contains(byte))
        .scan(0, |offset, line| {
            Some((std::mem::replace(offset, *offset + line.len() + 1), line))
        });
    let mut filled = lines.filter(|(_, line)| !is_blank(line));
    let known = filled
        .clone()
        .find(|(_, line)| is_header(line.split(|it| SEPARATORS.contains(it))));
    known.or(filled.next()).unwrap_or_default()
}

impl Sheet {
    pub fn open(path: &Path) -> Result<Self> {
        Self::try_open(path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn try_open(path: &Path) -> Result<Self> {
        let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .utf8_passthru(true)
            .build(File::open(path)?);
        let (mut text, mut start) = (
            Bounded {
                inner: decoded,
                since_newline: 0,
            },
            Vec::new(),
        );
        text.by_ref().take(LONGEST_TITLE).read_to_end(&mut start)?;
        let (title_bytes, header) = find_header(&start);
        let separator = SEPARATORS
            .into_iter()
            .max_by_key(|separator| header.iter().filter(|byte| *byte == separator).count())
            .unwrap_or(b',');
        let fields = |line: &[u8]| line.iter().filter(|byte| **byte == separator).count();
        let is_row = |line: &[u8]| {
            fields(line) >= fields(header).max(3)
                && line.iter().filter(|it| it.is_ascii_digit()).count() > fields(header)
        };
        if let Some(index) = start[..title_bytes]
            .split(|byte| *byte == b'\n')
            .position(is_row)
        {
            bail!(
                "line {} is a row, and comes before the header, as after sorting the lines; move the header to the top",
                index + 1
            );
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
        let whole: Box<dyn Read> = Box::new(std::io::Cursor::new(start).chain(text));
        let mut reader = ReaderBuilder::new()
            .delimiter(separator)
            .terminator(terminator)
            .flexible(true)
            .buffer_capacity(1 << 16)
            .from_reader(whole);
        Ok(Self {
            path: path.to_owned(),
            headers: column_names(reader.byte_headers()?),
            reader,
            separator,
            record: ByteRecord::new(),
            lines_before,
            decimal_mark: OnceCell::new(),
        })
    }

    /// The first of these that it has. `rocpd convert` spells them in another letter case.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| {
            self.headers
                .iter()
                .position(|header| header.eq_ignore_ascii_case(name))
        })
    }

    pub fn need(&self, name: &str) -> Result<Option<usize>> {
        self.column(&[name])
            .map(Some)
            .ok_or_else(|| anyhow!("{} has no {name} column", self.path.display()))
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
        // What is wrong with a line of text, unless it turns out to be the title of a file that was joined on.
        let mut unless_title = None;
        while self
            .reader
            .read_byte_record(&mut self.record)
            .with_context(|| format!("cannot read {}", self.path.display()))?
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
                bail!(
                    "{}: a header with other columns begins here. Only files of one kind and version can be joined",
                    self.place()
                );
            }
            if self.record.len() < self.headers.len()
                || !self.record.iter().skip(self.headers.len()).all(is_blank)
            {
                let misfit = anyhow!(
                    "{}: the row has {} fields and the header {}. The file is cut short, two files were joined without a line break, \
                     or a name has a quote or separator that was not escaped",
                    self.place(),
                    self.record.len(),
                    self.headers.len()
                );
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

    pub fn bytes(&self, column: Option<usize>) -> &[u8] {
        column
            .and_then(|column| self.record.get(column))
            .unwrap_or_default()
            .trim_ascii()
    }

    pub fn text(&self, column: Option<usize>) -> Cow<'_, str> {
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

    fn refuse<T>(&self, column: Option<usize>, cause: &str) -> Result<T> {
        bail!(
            "{}: {} is {:?}, {cause}",
            self.place(),
            column.map_or("", |column| &self.headers[column]),
            self.text(column)
        )
    }

    /// `None` for an empty cell or a missing column.
    pub fn whole(&self, column: Option<usize>) -> Result<Option<u64>> {
        let text = self.text(column);
        if let (true, _) | (_, Ok(_)) = (text.is_empty(), text.parse::<u64>()) {
            return Ok(text.parse().ok());
        }
        if text.contains(['e', 'E']) && self.real(column).is_ok() {
            return self.refuse(column, "which a spreadsheet has rounded; use the original file, or format the column as text before saving");
        }
        numbers::whole(&text).map_or_else(
            || self.refuse(column, "which is not a whole number"),
            |number| Ok(Some(number)),
        )
    }

    pub fn small(&self, column: Option<usize>) -> Result<Option<u32>> {
        Ok(self
            .whole(column)?
            .map(|number| number.min(u32::MAX.into()) as u32))
    }

    pub fn real(&self, column: Option<usize>) -> Result<Option<f64>> {
        let text = self.text(column);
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
            Some(None) => self.refuse(column, "which is not a number"),
            None => self.refuse(column, "and no other number shows whether that mark is for thousands or decimals; save the file with more decimals, or with commas between its cells"),
        }
    }

    /// That of the first number which shows it. Else commas between the cells go with decimal points.
    fn find_decimal_mark(&self) -> Option<char> {
        let mut again = Self::open(&self.path).ok()?;
        let is_name = |column: &usize| self.headers[*column].to_lowercase().ends_with("name");
        let columns: Vec<usize> = (0..self.headers.len()).filter(|it| !is_name(it)).collect();
        while again.advance().unwrap_or(false) {
            let shown = columns
                .iter()
                .find_map(|it| numbers::decimal_mark(&again.text(Some(*it))));
            if shown.is_some() {
                return shown;
            }
        }
        (self.separator == b',').then_some('.')
    }
}
