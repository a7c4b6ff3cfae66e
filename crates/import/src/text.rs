//! Opening a file of text, however it is compressed or encoded.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// UTF-16 comes out as UTF-8. Other bytes stay as they are.
pub fn open(path: &Path) -> io::Result<impl Read + use<>> {
    let mut file = BufReader::new(File::open(path)?);
    let bytes: Box<dyn Read> = match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    Ok(DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .utf8_passthru(true)
        .build(bytes))
}
