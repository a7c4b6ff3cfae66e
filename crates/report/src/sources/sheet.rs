//! A CSV file as rocprofv3 wrote it, or as a spreadsheet saved it again.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use csv::{ByteRecord, Reader, ReaderBuilder};

const LONGEST_LINE: usize = 4 << 20;

pub struct Sheet {
    path: PathBuf,
    reader: Reader<Box<dyn Read>>,
    pub headers: Vec<String>,
    record: ByteRecord,
    lines_before: u64,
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

impl Sheet {
    pub fn open(path: &Path) -> Result<Self> {
        Self::try_open(path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn try_open(path: &Path) -> Result<Self> {
        let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .utf8_passthru(true)
            .build(File::open(path)?);
        let mut text =
            BufReader::with_capacity(1 << 16, Bounded { inner: decoded, since_newline: 0 });
        let (mut first, mut lines_before) = (Vec::new(), 0);
        // Excel may name the separator on a line of its own.
        while text.read_until(b'\n', &mut first)? > 0
            && (is_blank(&first) || first.starts_with(b"sep="))
        {
            first.clear();
            lines_before += 1;
        }
        let header = first.split(|byte| *byte == b'\r').next().unwrap_or_default();
        let separator = [b'\t', b';', b',']
            .into_iter()
            .max_by_key(|separator| header.iter().filter(|byte| *byte == separator).count())
            .unwrap_or(b',');
        let whole: Box<dyn Read> = Box::new(std::io::Cursor::new(first).chain(text));
        let mut reader =
            ReaderBuilder::new().delimiter(separator).flexible(true).from_reader(whole);
        let mut headers: Vec<String> = reader
            .byte_headers()?
            .iter()
            .map(|name| String::from_utf8_lossy(name).trim().trim_matches('"').to_owned())
            .collect();
        headers
            .truncate(headers.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
        Ok(Self { path: path.to_owned(), reader, headers, record: ByteRecord::new(), lines_before })
    }

    /// The first of these that it has. `rocpd convert` spells them in another letter case.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| {
            self.headers.iter().position(|header| header.eq_ignore_ascii_case(name))
        })
    }

    pub fn need(&self, name: &str) -> Result<Option<usize>> {
        self.column(&[name])
            .map(Some)
            .ok_or_else(|| anyhow!("{} has no {name} column", self.path.display()))
    }

    fn place(&self) -> String {
        format!(
            "{}:{}",
            self.path.display(),
            self.record.position().map_or(0, |at| at.line()) + self.lines_before
        )
    }

    /// Moves to the next row that has anything in it.
    pub fn advance(&mut self) -> Result<bool> {
        while self
            .reader
            .read_byte_record(&mut self.record)
            .with_context(|| format!("cannot read {}", self.path.display()))?
        {
            if is_blank(self.record.as_slice()) {
                continue;
            }
            if self.record.len() < self.headers.len()
                || !self.record.iter().skip(self.headers.len()).all(is_blank)
            {
                bail!(
                    "{}: the row has {} fields and the header {}. The file is cut short, or a name has a quote or separator that was not escaped",
                    self.place(),
                    self.record.len(),
                    self.headers.len()
                );
            }
            return Ok(true);
        }
        Ok(false)
    }

    pub fn bytes(&self, column: Option<usize>) -> &[u8] {
        column.and_then(|column| self.record.get(column)).unwrap_or_default().trim_ascii()
    }

    /// A spreadsheet may have saved it in the Windows code page.
    pub fn text(&self, column: Option<usize>) -> std::borrow::Cow<'_, str> {
        let bytes = self.bytes(column);
        str::from_utf8(bytes).map_or_else(
            |_| encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0,
            Into::into,
        )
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
        let groups: Vec<&str> = text.split([',', '.', ' ', '\u{a0}', '\u{202f}', '\'']).collect();
        let digits = match groups[..] {
            [whole, fraction]
                if fraction.len() != 3 && fraction.bytes().all(|digit| digit == b'0') =>
            {
                whole.to_owned()
            }
            _ if groups[1..].iter().all(|group| group.len() == 3) => groups.concat(),
            _ => String::new(),
        };
        digits.parse().map_or_else(
            |_| self.refuse(column, "which is not a whole number"),
            |number| Ok(Some(number)),
        )
    }

    pub fn small(&self, column: Option<usize>) -> Result<Option<u32>> {
        Ok(self.whole(column)?.map(|number| number.min(u32::MAX.into()) as u32))
    }

    pub fn real(&self, column: Option<usize>) -> Result<Option<f64>> {
        let text = self.text(column).replace([' ', '\u{a0}', '\u{202f}', '\''], "");
        // Of two kinds of mark, the last is the decimal one. One that comes twice groups thousands.
        let decimal = text
            .chars()
            .rfind(|mark| ".,".contains(*mark))
            .filter(|mark| text.matches(*mark).count() == 1);
        let plain: String = text
            .chars()
            .filter_map(|it| {
                if Some(it) == decimal { Some('.') } else { (!".,".contains(it)).then_some(it) }
            })
            .collect();
        match plain.parse::<f64>() {
            _ if plain.is_empty() => Ok(None),
            Ok(value) => Ok(value.is_finite().then_some(value)),
            Err(_) => self.refuse(column, "which is not a number"),
        }
    }
}
