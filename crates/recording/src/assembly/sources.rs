//! The text of the source lines that instructions name.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

const LARGEST_FILE: u64 = 8 << 20;
const LONGEST_LINE: usize = 200;
/// Someone else's recording may name any file, and a page shows what is read.
#[rustfmt::skip]
const EXTENSIONS: [&str; 21] = [
    "c", "cc", "cl", "cpp", "cu", "cuh", "cxx", "f", "f90", "f95", "h", "hh", "hip", "hpp", "hxx",
    "inc", "inl", "jl", "py", "rs", "s",
];

/// By file and line.
pub type SourceTexts = BTreeMap<String, BTreeMap<u32, String>>;

/// Each line with its number. It is empty unless the file is there, and is named as a source file.
pub fn read_source(file: &str) -> BTreeMap<u32, String> {
    let path = Path::new(file).canonicalize().unwrap_or_default();
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_source = EXTENSIONS.iter().any(|known| extension == *known)
        && fs::metadata(&path).is_ok_and(|about| about.is_file() && about.len() <= LARGEST_FILE);
    let bytes = is_source
        .then(|| fs::read(path).ok())
        .flatten()
        .unwrap_or_default();
    let cut = |line: &str| line.trim_end().chars().take(LONGEST_LINE).collect();
    (1..)
        .zip(String::from_utf8_lossy(&bytes).lines().map(cut))
        .collect()
}
