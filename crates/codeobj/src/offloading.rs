//! LLVM's offload binaries, in which OpenMP programs carry their device code.

use crate::bundle::{number, take};

const MAGIC: &[u8] = &[0x10, 0xff, 0x10, 0xad];
const HEADER_BYTES: u64 = 32;
const ENTRY_BYTES: u64 = 40;
/// Where an entry has its image's offset, and then its size.
const IMAGE_PLACE: u64 = 24;

/// The images of binaries that follow each other, with zeros between them. Each is bitcode or finished code, for any vendor.
pub fn images(mut bytes: &[u8]) -> Result<Vec<&[u8]>, String> {
    let mut images = Vec::new();
    while let Some(start) = bytes.iter().position(|byte| *byte != 0) {
        bytes = &bytes[start..];
        let mut header = bytes
            .strip_prefix(MAGIC)
            .ok_or("an offload binary is damaged")?;
        let (version, size) = (number(&mut header, 4)?, number(&mut header, 8)?);
        let (offset, size_or_count) = (number(&mut header, 8)?, number(&mut header, 8)?);
        let count = match version {
            1 => 1,
            2 => size_or_count,
            _ => {
                return Err(format!(
                    "an offload binary has version {version}, and only 1 and 2 are known"
                ));
            }
        };
        let binary = take(&mut bytes, size.max(HEADER_BYTES))?;
        let from = |offset: u64| binary.get(offset as usize..).unwrap_or_default();
        let mut entries = from(offset);
        for _ in 0..count {
            let mut place = &take(&mut entries, ENTRY_BYTES)?[IMAGE_PLACE as usize..];
            images.push(take(
                &mut from(number(&mut place, 8)?),
                number(&mut place, 8)?,
            )?);
        }
    }
    Ok(images)
}
