//! Clang's offload bundles, which hold a code object for each target.

use std::io::Read;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const LARGEST_UNPACKED: u64 = 4 << 30;
const MOST_ENTRIES: u64 = 1024;

pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(COMPRESSED)
}

pub(crate) fn take<'a>(rest: &mut &'a [u8], length: u64) -> Result<&'a [u8], String> {
    rest.split_off(..length as usize)
        .ok_or_else(|| "an offload bundle is cut short".to_owned())
}

pub(crate) fn number(rest: &mut &[u8], width: u64) -> Result<u64, String> {
    Ok(take(rest, width)?
        .iter()
        .rfold(0, |number, byte| (number << 8) | u64::from(*byte)))
}

/// Is given an entry's id, such as `hipv4-amdgcn-amd-amdhsa--gfx942`, and its bytes.
pub type Visitor<'a> = dyn FnMut(&str, &[u8]) -> Result<(), String> + 'a;

/// Visits the entries of bundles that follow each other, with zeros between them.
pub fn visit_all(mut bytes: &[u8], visit: &mut Visitor) -> Result<(), String> {
    while let Some(start) = bytes.iter().position(|byte| *byte != 0) {
        bytes = &bytes[start..];
        let length = if bytes.starts_with(COMPRESSED) {
            compressed(bytes, visit)?
        } else {
            plain(bytes, visit)?
        };
        bytes = &bytes[length..];
    }
    Ok(())
}

/// Returns its length.
fn plain(bytes: &[u8], visit: &mut Visitor) -> Result<usize, String> {
    let mut rest = bytes
        .strip_prefix(MAGIC)
        .ok_or("an offload bundle is damaged")?;
    let (count, mut end) = (number(&mut rest, 8)?, 0);
    if count > MOST_ENTRIES {
        return Err(format!(
            "an offload bundle has {count} entries, and the limit is {MOST_ENTRIES}"
        ));
    }
    for _ in 0..count {
        let (offset, size, id_length) = (
            number(&mut rest, 8)?,
            number(&mut rest, 8)?,
            number(&mut rest, 8)?,
        );
        let id = String::from_utf8_lossy(take(&mut rest, id_length)?);
        if size > 0 {
            visit(
                &id,
                take(&mut bytes.get(offset as usize..).unwrap_or_default(), size)?,
            )?;
            end = end.max((offset + size) as usize);
        }
    }
    Ok(end.max(bytes.len() - rest.len()))
}

fn compressed(bytes: &[u8], visit: &mut Visitor) -> Result<usize, String> {
    let mut rest = &bytes[COMPRESSED.len()..];
    let (version, method) = (number(&mut rest, 2)?, number(&mut rest, 2)?);
    let (total, size) = match version {
        1 => (None, number(&mut rest, 4)?),
        2 => (Some(number(&mut rest, 4)?), number(&mut rest, 4)?),
        3 => (Some(number(&mut rest, 8)?), number(&mut rest, 8)?),
        _ => {
            return Err(format!(
                "a compressed bundle has version {version}, and only 1 to 3 are known"
            ));
        }
    };
    if size > LARGEST_UNPACKED {
        return Err(format!(
            "a compressed bundle would unpack to {size} bytes, and the limit is {} GiB",
            LARGEST_UNPACKED >> 30
        ));
    }
    let _hash = take(&mut rest, 8)?;
    let (mut unpacked, damaged) = (Vec::new(), |error: &dyn std::fmt::Display| {
        format!("a compressed bundle is damaged: {error}")
    });
    let read = match method {
        0 => flate2::bufread::ZlibDecoder::new(&mut rest)
            .take(size + 1)
            .read_to_end(&mut unpacked),
        1 => ruzstd::decoding::StreamingDecoder::new_with_max_window_size(
            &mut rest,
            LARGEST_UNPACKED,
        )
        .map_err(|error| damaged(&error))?
        .take(size + 1)
        .read_to_end(&mut unpacked),
        _ => {
            return Err(format!(
                "a bundle is compressed by method {method}, which is neither zlib nor zstd"
            ));
        }
    };
    if read.map_err(|error| damaged(&error))? as u64 != size {
        return Err(damaged(&"its size is not the one that it states"));
    }
    plain(&unpacked, visit)?;
    Ok((bytes.len() - rest.len())
        .max(total.unwrap_or(0) as usize)
        .min(bytes.len()))
}
