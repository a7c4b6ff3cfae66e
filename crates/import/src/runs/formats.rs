//! Telling what a file holds.

use std::path::{Path, PathBuf};

use crate::chrome_trace::EVENTS_KEY;
use crate::csv;
use crate::error::Result;
use crate::input::Input;
use crate::json::Walker;
use crate::rocpd::RocpdShards;
use crate::rocprofv3_json::PROCESSES_KEY;

/// The key that tells a JSON file's format is looked for in this many bytes.
const LONGEST_PREAMBLE: u64 = 16 << 20;
/// The ends of the names that rocprofv3 and we give to files that can be read.
const ENDS: [(&str, Format); 5] = [
    ("kernel_trace.csv", Format::Dispatches),
    ("counter_collection.csv", Format::Dispatches),
    ("kernel_stats.csv", Format::Statistics),
    ("results.db", Format::Database),
    ("results.json", Format::Json),
];

/// Where a run has written several, the first of these is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Database,
    Dispatches,
    Json,
    ChromeTrace,
    Statistics,
}

impl Format {
    pub fn input(self, files: Vec<PathBuf>) -> Input {
        match self {
            Self::Database => Input::Databases(files),
            Self::Dispatches => Input::DispatchFiles(files),
            Self::Json => Input::JsonFiles(files),
            Self::ChromeTrace => Input::ChromeTraces(files),
            Self::Statistics => Input::Statistics(files),
        }
    }

    /// `Ok(None)` for JSON that is neither rocprofv3's nor a trace.
    pub fn of_json(file: &Path) -> Result<Option<Self>> {
        let mut json = Walker::open_start(file, LONGEST_PREAMBLE)?;
        json.enter(b'{')?;
        while let Some(key) = json.next_key()? {
            match key.as_str() {
                PROCESSES_KEY => return Ok(Some(Self::Json)),
                EVENTS_KEY => return Ok(Some(Self::ChromeTrace)),
                _ => json.skip()?,
            }
        }
        Ok(None)
    }

    /// The format of a file that a search has come upon, and the start of its name, which the other
    /// files of its process share. A damaged file counts if its name says what it should be.
    pub fn of_found(file: &Path) -> Option<(Self, &str)> {
        let name = file.file_name()?.to_str()?;
        let unpacked = name.trim_end_matches(".gz");
        let by_end = |&(end, format)| {
            let start: &str = unpacked.strip_suffix(end)?;
            Some((format, start.strip_suffix('_')?))
        };
        let by_name = ENDS.iter().find_map(by_end);
        let (stem, extension) = unpacked.rsplit_once('.')?;
        let format = match (extension, by_name) {
            ("db", _) => RocpdShards::is_rocpd(file).then_some(Self::Database)?,
            ("csv", Some((format, _))) => format,
            ("csv", None) => match ENDS.iter().find(|(end, _)| unpacked.ends_with(end)) {
                Some(&(end, format)) => return Some((format, unpacked.strip_suffix(end)?)),
                None if stem.ends_with(".stats") && csv::is_renamed_statistics(file) => {
                    return Some((Self::Statistics, stem.strip_suffix(".stats")?));
                }
                None => csv::is_of_older_tool(file).then_some(Self::Dispatches)?,
            },
            ("json", _) => Self::of_json(file).ok()??,
            _ => return None,
        };
        Some(match by_name {
            Some((named, start)) if named == format => (format, start),
            _ => (format, stem),
        })
    }
}
