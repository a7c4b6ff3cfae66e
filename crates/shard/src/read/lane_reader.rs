//! Reading the sound records of one lane, and counting what is passed over.

use std::fs::File;
use std::io;
use std::iter::Sum;
use std::ops::{Add, Range};
use std::os::unix::fs::FileExt;

use crate::encoding::format;
use crate::encoding::payload::{self, Decoded};
use crate::records::Record;

/// Where records are: the file ranges of a lane's chunks, without their headers.
pub(crate) type Extents = Vec<Range<u64>>;

/// What a reader has passed over.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Unread {
    /// Bytes that should have been records and were not.
    pub damaged_bytes: u64,
    /// Sound records of kinds that a later release has added.
    pub unknown_records: u64,
    /// Records that were read but for the fields that a later release has added.
    pub records_with_unknown_fields: u64,
}

impl Add for Unread {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            damaged_bytes: self.damaged_bytes + more.damaged_bytes,
            unknown_records: self.unknown_records + more.unknown_records,
            records_with_unknown_fields: self.records_with_unknown_fields
                + more.records_with_unknown_fields,
        }
    }
}

impl Sum for Unread {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Self::add)
    }
}

pub(crate) struct LaneReader<'a> {
    file: &'a File,
    extents: std::slice::Iter<'a, Range<u64>>,
    chunk: Vec<u8>,
    position: usize,
    pub bytes_read: u64,
    pub unread: Unread,
    /// Whether its chunk header is damaged. Such a stretch is read for dispatches too, and what is
    /// unread is counted there.
    pub is_orphan: bool,
}

impl<'a> LaneReader<'a> {
    pub fn new(file: &'a File, extents: &'a Extents) -> Self {
        Self {
            file,
            extents: extents.iter(),
            chunk: Vec::new(),
            position: 0,
            bytes_read: 0,
            unread: Unread::default(),
            is_orphan: false,
        }
    }

    pub fn orphan(file: &'a File, extents: &'a Extents) -> Self {
        Self {
            is_orphan: true,
            ..Self::new(file, extents)
        }
    }

    pub fn next(&mut self) -> io::Result<Option<Record<'static>>> {
        loop {
            let Some((payload, length)) = format::unframe(&self.chunk[self.position..]) else {
                if self.skip_damage() || self.read_chunk()? {
                    continue;
                }
                return Ok(None);
            };
            self.position += length;
            match payload::decode(payload) {
                Decoded::Whole(record) => return Ok(Some(record)),
                Decoded::WithUnknownFields(record) => {
                    self.unread.records_with_unknown_fields += 1;
                    return Ok(Some(record));
                }
                Decoded::UnknownKind => self.unread.unknown_records += 1,
            }
        }
    }

    /// Returns whether the lane had another chunk.
    fn read_chunk(&mut self) -> io::Result<bool> {
        let Some(extent) = self.extents.next() else {
            return Ok(false);
        };
        self.chunk.resize((extent.end - extent.start) as usize, 0);
        self.position = 0;
        self.file.read_exact_at(&mut self.chunk, extent.start)?;
        self.bytes_read += self.chunk.len() as u64;
        Ok(true)
    }

    /// Searches the chunk byte by byte for the next sound record, and returns whether there is one.
    #[cold]
    fn skip_damage(&mut self) -> bool {
        let rest = &self.chunk[self.position..];
        if let Some(skipped) = format::find_frame(rest) {
            self.unread.damaged_bytes += skipped as u64;
            self.position += skipped;
            return true;
        }
        // After a zero comes at most a record that was never committed, which is no damage.
        if rest.first().is_some_and(|byte| *byte != 0) {
            let last = rest.iter().rposition(|byte| *byte != 0);
            self.unread.damaged_bytes += last.map_or(0, |last| last + 1) as u64;
        }
        self.position = self.chunk.len();
        false
    }
}
