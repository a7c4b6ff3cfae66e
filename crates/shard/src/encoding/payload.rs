//! Decoding a record that an earlier or a later release may have written.
//!
//! A later release may add variants at the end of an enum, and fields at the very end of a record.

use crate::records::Record;

/// More bytes than the added fields of any record take when they are all zero.
const MOST_MISSING_BYTES: usize = 64;

pub enum Decoded {
    Whole(Record<'static>),
    /// The record goes on after the fields that this release knows.
    WithUnknownFields(Record<'static>),
    UnknownKind,
}

/// `payload` has passed its checksum, so whatever is not understood in it is not damage.
#[inline]
pub fn decode(payload: &[u8]) -> Decoded {
    match postcard::take_from_bytes(payload) {
        Ok((record, [])) => Decoded::Whole(record),
        Ok((record, _)) => Decoded::WithUnknownFields(record),
        Err(postcard::Error::DeserializeUnexpectedEnd) => decode_shorter(payload),
        Err(_) => Decoded::UnknownKind,
    }
}

/// Fields that the writer did not have yet are read from zeros, which gives 0, `false`, `None` or
/// an empty value.
#[cold]
fn decode_shorter(payload: &[u8]) -> Decoded {
    let padded = [payload, &[0; MOST_MISSING_BYTES]].concat();
    postcard::from_bytes(&padded).map_or(Decoded::UnknownKind, Decoded::Whole)
}
