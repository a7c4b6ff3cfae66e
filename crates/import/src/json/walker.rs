//! Walking through a document. This only finds where each value ends, and leaves the parsing to
//! serde. So a value that is not valid JSON, as PyTorch writes some, does not spoil the rest.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::lenient::parse_mended;
use crate::error::{ImportError, Result};
use crate::text;

/// The limit for a value that is held as a whole, such as an event.
const LARGEST_VALUE: usize = 64 << 20;

/// How far into a value the bytes so far have led.
#[derive(Default)]
struct Nesting {
    depth: u64,
    is_in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    /// How many of `bytes` belong to the value, if it ends among them.
    fn end_in(&mut self, bytes: &[u8]) -> Option<usize> {
        for (index, byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' if self.is_in_string => self.is_escaped = true,
                // No string has a line break, so a stray quote spoils only its own line.
                b'"' | b'\n' if self.is_in_string => {
                    self.is_in_string = false;
                    if self.depth == 0 {
                        return Some(index + 1);
                    }
                }
                _ if self.is_in_string => {}
                b'"' => self.is_in_string = true,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' | b',' if self.depth == 0 => return Some(index),
                b'}' | b']' => {
                    self.depth -= 1;
                    if self.depth == 0 {
                        return Some(index + 1);
                    }
                }
                _ => {}
            }
        }
        None
    }
}

/// At the file's end, any step fails with [`ImportError::CutShort`].
pub struct Walker {
    pub path: PathBuf,
    reader: BufReader<Box<dyn Read>>,
    line: u64,
    /// The line on which the latest value began.
    value_line: u64,
    value: Vec<u8>,
}

impl Walker {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_start(path, u64::MAX)
    }

    /// Reads no more than the first `bytes` of the text.
    pub fn open_start(path: &Path, bytes: u64) -> Result<Self> {
        let text = text::open(path).map_err(|error| ImportError::unreadable(path, error))?;
        Ok(Self {
            path: path.to_owned(),
            reader: BufReader::with_capacity(1 << 16, Box::new(text.take(bytes))),
            line: 1,
            value_line: 1,
            value: Vec::new(),
        })
    }

    /// The file and the line of the latest value.
    pub fn place(&self) -> String {
        format!("{}:{}", self.path.display(), self.value_line)
    }

    pub fn refuse<T>(&self, cause: impl ToString) -> Result<T> {
        Err(ImportError::BadJson {
            place: self.place(),
            cause: cause.to_string(),
        })
    }

    fn fill(&mut self) -> Result<()> {
        match self.reader.fill_buf() {
            Ok([_, ..]) => Ok(()),
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
                Err(ImportError::unreadable(&self.path, error))
            }
            _ => Err(ImportError::CutShort(self.path.clone())),
        }
    }

    fn consume(&mut self, count: usize) {
        let bytes = self.reader.buffer()[..count].iter();
        self.line += bytes.filter(|byte| **byte == b'\n').count() as u64;
        self.reader.consume(count);
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Result<u8> {
        loop {
            self.fill()?;
            let bytes = self.reader.buffer();
            let rest = bytes.trim_ascii_start();
            let (next, spaces) = (rest.first().copied(), bytes.len() - rest.len());
            self.consume(spaces);
            if let Some(next) = next {
                return Ok(next);
            }
        }
    }

    fn expect(&mut self, wanted: u8) -> Result<()> {
        let found = self.peek()?;
        self.value_line = self.line;
        if found != wanted {
            let [found, wanted] = [found, wanted].map(u8::escape_ascii);
            return self.refuse(format!("there is `{found}` where `{wanted}` belongs"));
        }
        self.consume(1);
        Ok(())
    }

    fn pass_value(&mut self, keeps_it: bool) -> Result<()> {
        let first = self.peek()?;
        self.value_line = self.line;
        if b",]}".contains(&first) {
            return self.refuse(format!(
                "there is `{}` where a value belongs",
                first as char
            ));
        }
        self.value.clear();
        let mut nesting = Nesting::default();
        loop {
            self.fill()?;
            let bytes = self.reader.buffer();
            let end = nesting.end_in(bytes);
            let count = end.unwrap_or(bytes.len());
            if keeps_it {
                self.value.extend_from_slice(&bytes[..count]);
            }
            self.consume(count);
            if self.value.len() > LARGEST_VALUE {
                let limit = LARGEST_VALUE >> 20;
                return self.refuse(format!("a value is larger than the limit of {limit} MiB"));
            }
            if end.is_some() {
                return Ok(());
            }
        }
    }

    pub fn skip(&mut self) -> Result<()> {
        self.pass_value(false)
    }

    /// Moves over the next value, whose text is then [`Self::value`].
    pub fn advance(&mut self) -> Result<()> {
        self.pass_value(true)
    }

    pub fn value(&self) -> &[u8] {
        &self.value
    }

    pub fn parse<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.advance()?;
        if let Some(value) = parse_mended(&self.value, &mut String::new()) {
            return Ok(value);
        }
        serde_json::from_slice(&self.value).or_else(|error| {
            // serde counts lines from the start of the value.
            self.value_line += error.line().saturating_sub(1) as u64;
            let text = error.to_string();
            self.refuse(
                text.rsplit_once(" at line ")
                    .map_or(&*text, |(cause, _)| cause),
            )
        })
    }

    /// Moves into the list or object that opens with `bracket`.
    pub fn enter(&mut self, bracket: u8) -> Result<()> {
        self.expect(bracket)
    }

    /// Moves to the next element of the list or object that has been entered, or out of it.
    pub fn has_more(&mut self, closing: u8) -> Result<bool> {
        if self.peek()? == b',' {
            self.consume(1);
        }
        let has_more = self.peek()? != closing;
        self.consume(usize::from(!has_more));
        Ok(has_more)
    }

    /// Moves to the value of the next member of the object that has been entered, or out of it.
    pub fn next_key(&mut self) -> Result<Option<String>> {
        if !self.has_more(b'}')? {
            return Ok(None);
        }
        let key = self.parse()?;
        self.expect(b':')?;
        Ok(Some(key))
    }

    /// `take` must move over one element each time.
    pub fn elements(&mut self, mut take: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.enter(b'[')?;
        while self.has_more(b']')? {
            take(self)?;
        }
        Ok(())
    }

    /// `take` gets each key, and must move over its value.
    pub fn members(&mut self, mut take: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        self.enter(b'{')?;
        while let Some(key) = self.next_key()? {
            take(self, &key)?;
        }
        Ok(())
    }

    /// Fails if anything follows the document, or if the checksum of a compressed one is wrong.
    pub fn finish(&mut self) -> Result<()> {
        match self.peek() {
            Err(ImportError::CutShort(_)) => Ok(()),
            Err(error) => Err(error),
            Ok(_) => {
                self.value_line = self.line;
                self.refuse("more follows the end of the document; give each run its own file")
            }
        }
    }
}
