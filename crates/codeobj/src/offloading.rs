//! LLVM's offload binaries, in which OpenMP programs carry their device code.

use crate::bytes::{after_padding, slice, take, take_number};
use crate::error::FileError;

const MAGIC: &[u8] = &[0x10, 0xff, 0x10, 0xad];
const HEADER_BYTES: u64 = 32;
const ENTRY_BYTES: u64 = 40;
/// Where an entry has its image's offset, and then its size.
const IMAGE_FIELDS: usize = 24;

/// The images in a sequence of offload binaries. Each is bitcode or finished code, for any vendor.
pub fn images(mut rest: &[u8]) -> Result<Vec<&[u8]>, FileError> {
    let mut images = Vec::new();
    while let Some(start) = after_padding(rest) {
        rest = start;
        let mut header = rest
            .strip_prefix(MAGIC)
            .ok_or(FileError::DamagedOffloadBinary)?;
        let version = take_number(&mut header, 4)?;
        let size = take_number(&mut header, 8)?;
        let entries_offset = take_number(&mut header, 8)?;
        let entry_size_or_count = take_number(&mut header, 8)?;
        let count = match version {
            1 => 1,
            2 => entry_size_or_count,
            _ => return Err(FileError::OffloadBinaryVersion(version)),
        };
        let binary = take(&mut rest, size.max(HEADER_BYTES))?;
        let mut entries = binary.get(entries_offset as usize..).unwrap_or_default();
        for _ in 0..count {
            let mut fields = &take(&mut entries, ENTRY_BYTES)?[IMAGE_FIELDS..];
            let offset = take_number(&mut fields, 8)?;
            let length = take_number(&mut fields, 8)?;
            images.push(slice(binary, offset, length)?);
        }
    }
    Ok(images)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BINARY: &[u8] = include_bytes!("../fixtures/openmp.bin");
    const GFX942: &[u8] = include_bytes!("../fixtures/gfx942.co");

    #[test]
    fn each_binary_gives_back_the_image_that_was_put_into_it() {
        assert!(images(&[BINARY, &[0; 8], BINARY].concat()).unwrap() == [GFX942; 2]);
    }

    #[test]
    fn a_short_binary_or_a_new_version_is_refused() {
        assert_eq!(images(&BINARY[..200]), Err(FileError::ShortBundle));
        let newer = [MAGIC, &[3], &BINARY[5..]].concat();
        assert_eq!(images(&newer), Err(FileError::OffloadBinaryVersion(3)));
    }
}
