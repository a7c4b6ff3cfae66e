//! What a frame's code object says: its function, file and line.

use std::hash::Hasher;

use rustc_hash::FxHasher;

use crate::frames::Frame;
use crate::layout::Interpreter;
use crate::lines::line_at;
use crate::memory::{Memory, field, int, word};

/// In a string or in bytes.
const LENGTH: u64 = 16;
const STRING_STATE: u64 = 32;
const BYTES_DATA: u64 = 32;
const LONGEST_TEXT: u64 = 4096;
const LONGEST_LINE_TABLE: u64 = 16 << 20;
/// So much of the end of each text and table goes into a fingerprint.
const FINGERPRINTED_BYTES: u64 = 32;
/// From 3.13, a frame with this for its file and its name stands between a class's caller and its
/// `__init__`. Tracebacks leave it out.
const HIDDEN_FRAME: &str = "__init__";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub function: String,
    pub file: String,
    pub line: Option<u32>,
}

/// Where the elements of a string or of bytes are.
#[derive(Clone, Copy)]
struct Elements {
    start: u64,
    count: u64,
    width: u64,
}

impl Elements {
    fn read(self, memory: &mut impl Memory, most: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; (self.count.min(most) * self.width) as usize];
        memory.read(self.start, &mut bytes).map(|()| bytes)
    }

    fn text(self, memory: &mut impl Memory) -> Option<String> {
        let bytes = self.read(memory, LONGEST_TEXT)?;
        let character = |bytes: &[u8]| {
            let number = bytes
                .iter()
                .rfold(0, |all, byte| all << 8 | u32::from(*byte));
            char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        Some(bytes.chunks(self.width as usize).map(character).collect())
    }
}

impl Interpreter {
    #[inline]
    fn string(&self, memory: &mut impl Memory, code: u64, offset: u64) -> Option<Elements> {
        let object = word(memory, code, offset)?;
        let [state] = field(memory, object, STRING_STATE)?;
        let [width, is_compact, is_ascii] = [state >> 2 & 7, state >> 5 & 1, state >> 6 & 1];
        (is_compact == 1 && matches!(width, 1 | 2 | 4)).then_some(())?;
        Some(Elements {
            start: object.checked_add(self.texts[usize::from(1 - is_ascii)])?,
            count: word(memory, object, LENGTH)?,
            width: width.into(),
        })
    }

    /// The function's name, the file's name and the line table.
    #[inline]
    fn parts(&self, memory: &mut impl Memory, code: u64) -> Option<[Elements; 3]> {
        let table = word(memory, code, self.line_table)?;
        let table = Elements {
            start: table.checked_add(BYTES_DATA)?,
            count: word(memory, table, LENGTH)?,
            width: 1,
        };
        let name = self.string(memory, code, self.name)?;
        Some([name, self.string(memory, code, self.file)?, table])
    }

    /// Stands for a frame's [`Source`], and is far quicker to get. A code object's address alone
    /// would not do, since a later one may get it.
    #[inline]
    pub fn fingerprint(&self, memory: &mut impl Memory, frame: &Frame) -> Option<u64> {
        memory.is_intact().then_some(())?;
        let mut hasher = FxHasher::default();
        hasher.write_u64(frame.code);
        hasher.write_i32(frame.offset);
        hasher.write_i32(int(memory, frame.code, self.first_line)?);
        for part in self.parts(memory, frame.code)? {
            let length = part.count.checked_mul(part.width)?;
            let mut buffer = [0; FINGERPRINTED_BYTES as usize];
            let end = &mut buffer[..length.min(FINGERPRINTED_BYTES) as usize];
            memory.read(part.start.checked_add(length - end.len() as u64)?, end)?;
            hasher.write_u64(length);
            hasher.write(end);
        }
        Some(hasher.finish())
    }

    /// `None` also for a frame that Python's own tracebacks do not have.
    pub fn source(&self, memory: &mut impl Memory, frame: &Frame) -> Option<Source> {
        memory.is_intact().then_some(())?;
        let [name, file, table] = self.parts(memory, frame.code)?;
        let first_line = int(memory, frame.code, self.first_line)?;
        let table = table.read(memory, LONGEST_LINE_TABLE)?;
        let source = Source {
            function: name.text(memory)?,
            file: file.text(memory)?,
            line: line_at(self.minor, &table, first_line, frame.offset),
        };
        (source.file != HIDDEN_FRAME).then_some(source)
    }
}
