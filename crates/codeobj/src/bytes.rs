//! Reading the fields of the containers of device code, each from the front of a slice.

use crate::error::FileError;

pub fn take<'a>(rest: &mut &'a [u8], length: u64) -> Result<&'a [u8], FileError> {
    rest.split_off(..length as usize)
        .ok_or(FileError::ShortBundle)
}

/// Takes a little-endian number of `width` bytes.
pub fn take_number(rest: &mut &[u8], width: u64) -> Result<u64, FileError> {
    let bytes = take(rest, width)?;
    Ok(bytes
        .iter()
        .rfold(0, |number, byte| (number << 8) | u64::from(*byte)))
}

/// The `length` bytes at `offset`.
pub fn slice(bytes: &[u8], offset: u64, length: u64) -> Result<&[u8], FileError> {
    take(
        &mut bytes.get(offset as usize..).unwrap_or_default(),
        length,
    )
}

/// Skips the zeros with which the linker aligns containers. Returns `None` if nothing follows.
pub fn after_padding(bytes: &[u8]) -> Option<&[u8]> {
    Some(&bytes[bytes.iter().position(|byte| *byte != 0)?..])
}
