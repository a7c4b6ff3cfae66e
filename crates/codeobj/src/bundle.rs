//! Clang's offload bundles, which hold a code object for each target.

use std::io::Read;

use flate2::bufread::ZlibDecoder;
use ruzstd::decoding::StreamingDecoder;

use crate::bytes::{after_padding, slice, take, take_number};
use crate::error::FileError;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const ZLIB: u64 = 0;
const ZSTD: u64 = 1;
const LARGEST_UNPACKED: u64 = 4 << 30;
const MOST_ENTRIES: u64 = 1024;

/// Takes an entry's id, such as `hipv4-amdgcn-amd-amdhsa--gfx942`, and its bytes.
pub type Visitor<'a> = dyn FnMut(&str, &[u8]) -> Result<(), FileError> + 'a;

pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(COMPRESSED_MAGIC)
}

/// Visits the non-empty entries of a sequence of bundles: a program has a bundle for each source
/// file.
pub fn visit_all(mut rest: &[u8], visit: &mut Visitor) -> Result<(), FileError> {
    while let Some(bundle) = after_padding(rest) {
        let length = if bundle.starts_with(COMPRESSED_MAGIC) {
            visit_compressed(bundle, visit)?
        } else {
            visit_plain(bundle, visit)?
        };
        rest = &bundle[length..];
    }
    Ok(())
}

/// Returns the length of the bundle that `bytes` starts with.
fn visit_plain(bytes: &[u8], visit: &mut Visitor) -> Result<usize, FileError> {
    let mut header = bytes.strip_prefix(MAGIC).ok_or(FileError::DamagedBundle)?;
    let count = take_number(&mut header, 8)?;
    if count > MOST_ENTRIES {
        return Err(FileError::TooManyEntries {
            count,
            limit: MOST_ENTRIES,
        });
    }
    let mut end = 0;
    for _ in 0..count {
        let offset = take_number(&mut header, 8)?;
        let size = take_number(&mut header, 8)?;
        let id_length = take_number(&mut header, 8)?;
        let id = String::from_utf8_lossy(take(&mut header, id_length)?);
        if size > 0 {
            visit(&id, slice(bytes, offset, size)?)?;
            end = end.max((offset + size) as usize);
        }
    }
    Ok(end.max(bytes.len() - header.len()))
}

/// Returns the length of the compressed bundle that `bytes` starts with.
fn visit_compressed(bytes: &[u8], visit: &mut Visitor) -> Result<usize, FileError> {
    let mut rest = &bytes[COMPRESSED_MAGIC.len()..];
    let version = take_number(&mut rest, 2)?;
    let method = take_number(&mut rest, 2)?;
    let (stated_length, size) = match version {
        1 => (0, take_number(&mut rest, 4)?),
        2 => (take_number(&mut rest, 4)?, take_number(&mut rest, 4)?),
        3 => (take_number(&mut rest, 8)?, take_number(&mut rest, 8)?),
        _ => return Err(FileError::CompressionVersion(version)),
    };
    if size > LARGEST_UNPACKED {
        return Err(FileError::TooLargeUnpacked {
            size,
            limit: LARGEST_UNPACKED,
        });
    }
    let _hash = take(&mut rest, 8)?;
    visit_plain(&unpack(&mut rest, method, size)?, visit)?;
    let consumed = bytes.len() - rest.len();
    Ok((stated_length as usize).clamp(consumed, bytes.len()))
}

/// Decompresses the stream at the front of `rest`, which must give `size` bytes.
fn unpack(rest: &mut &[u8], method: u64, size: u64) -> Result<Vec<u8>, FileError> {
    let damaged = |error: &dyn ToString| FileError::DamagedCompression {
        cause: error.to_string(),
    };
    let decoder: Box<dyn Read> = match method {
        ZLIB => Box::new(ZlibDecoder::new(rest)),
        ZSTD => Box::new(
            StreamingDecoder::new_with_max_window_size(rest, LARGEST_UNPACKED)
                .map_err(|error| damaged(&error))?,
        ),
        _ => return Err(FileError::CompressionMethod(method)),
    };
    let mut unpacked = Vec::new();
    decoder
        .take(size + 1)
        .read_to_end(&mut unpacked)
        .map_err(|error| damaged(&error))?;
    if unpacked.len() as u64 != size {
        return Err(FileError::WrongUnpackedSize);
    }
    Ok(unpacked)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const PLAIN: &[u8] = include_bytes!("../fixtures/plain.bundle");
    const COMPRESSED: &[u8] = include_bytes!("../fixtures/compressed.bundle");
    const GFX942: &[u8] = include_bytes!("../fixtures/gfx942.co");

    fn entries(bytes: &[u8]) -> Result<Vec<(String, Vec<u8>)>, FileError> {
        let mut entries = Vec::new();
        visit_all(bytes, &mut |id, bytes| {
            entries.push((id.to_owned(), bytes.to_vec()));
            Ok(())
        })?;
        Ok(entries)
    }

    /// Older compilers' headers, as Clang's documentation of the bundler lays them out.
    fn with_zlib(version: u8) -> Vec<u8> {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(PLAIN).unwrap();
        let stream = encoder.finish().unwrap();
        let mut bundle = [*b"CCOB", [version, 0, 0, 0]].concat();
        if version == 2 {
            bundle.extend((24 + stream.len() as u32).to_le_bytes());
        }
        bundle.extend((PLAIN.len() as u32).to_le_bytes());
        bundle.extend([0; 8]);
        bundle.extend(stream);
        bundle
    }

    #[test]
    fn a_bundle_gives_back_what_was_put_into_it() {
        let entries = entries(PLAIN).unwrap();
        let ids: Vec<&str> = entries.iter().map(|(id, _)| id.as_str()).collect();
        assert_eq!(
            ids,
            [
                "hipv4-amdgcn-amd-amdhsa--gfx908",
                "hipv4-amdgcn-amd-amdhsa--gfx942"
            ]
        );
        assert!(entries[1].1 == GFX942);
    }

    #[test]
    fn bundles_of_every_version_may_follow_each_other() {
        let zeros = [0; 100];
        let all = [
            &with_zlib(1),
            COMPRESSED,
            &zeros,
            &with_zlib(2),
            PLAIN,
            &zeros,
        ]
        .concat();
        assert!(entries(&all).unwrap() == vec![entries(PLAIN).unwrap(); 4].concat());
    }

    #[test]
    fn each_kind_of_damage_is_named() {
        let changed = |bytes: &[u8], offset: usize, value: u8| {
            let mut bytes = bytes.to_vec();
            bytes[offset] = value;
            bytes
        };
        let messages = [
            PLAIN[..PLAIN.len() - 1].to_vec(),
            [PLAIN, b"junk"].concat(),
            changed(PLAIN, 25, 8),
            changed(COMPRESSED, 4, 9),
            changed(COMPRESSED, 6, 7),
            changed(COMPRESSED, 16, 0),
            changed(COMPRESSED, 20, 1),
        ]
        .map(|bytes| entries(&bytes).unwrap_err().to_string());
        insta::assert_snapshot!(messages.join("\n"));
    }
}
