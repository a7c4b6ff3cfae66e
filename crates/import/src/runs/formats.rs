//! Telling what a file holds.

use std::path::{Path, PathBuf};

use recording::files::FileKind;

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
const ENDS: [(&str, Format); 7] = [
    ("pc_sampling_host_trap.csv", Format::PcSamples),
    ("pc_sampling_stochastic.csv", Format::PcSamples),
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
    PcSamples,
}

impl Format {
    pub fn input(self, files: Vec<PathBuf>) -> Input {
        match self {
            Self::Database => Input::Databases(files),
            Self::Dispatches => Input::DispatchFiles(files),
            Self::Json => Input::JsonFiles(files),
            Self::ChromeTrace => Input::ChromeTraces(files),
            Self::Statistics => Input::Statistics(files),
            Self::PcSamples => Input::PcSampleFiles(files),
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

    /// The format that a file's name stands for, and the start of that name.
    pub fn of_name(file: &Path) -> Option<(Self, &str)> {
        let name = file.file_name()?.to_str()?.trim_end_matches(".gz");
        let by_end = |&(end, format)| Some((format, name.strip_suffix(end)?));
        let (format, start) = ENDS.iter().find_map(by_end)?;
        match start.strip_suffix('_') {
            Some(start) => Some((format, start)),
            None => end_is_enough(format).then_some((format, start)),
        }
    }

    /// The format of a file that a search has come upon, and the start of its name, which the other
    /// files of its process share. A damaged CSV file counts if its name says what it should be.
    pub fn of_found(file: &Path) -> Option<(Self, &str)> {
        let by_name = Self::of_name(file);
        let name = file.file_name()?.to_str()?.trim_end_matches(".gz");
        let (stem, extension) = name.rsplit_once('.')?;
        let format = match extension {
            "db" if RocpdShards::is_rocpd(file) => Self::Database,
            // A process that was killed as it began to write leaves an empty file.
            "json" if file.metadata().is_ok_and(|about| about.len() == 0) => {
                let of_trace = stem
                    .ends_with(".pt.trace")
                    .then_some((Self::ChromeTrace, stem));
                return by_name.or(of_trace);
            }
            "json" => Self::of_json(file).ok()??,
            "csv" if by_name.is_some() => return by_name,
            "csv" if stem.ends_with(".stats") && csv::is_renamed_statistics(file) => {
                return Some((Self::Statistics, stem.strip_suffix(".stats")?));
            }
            "csv" if FileKind::of_file(file).is_none() && csv::has_dispatches(file) => {
                Self::Dispatches
            }
            _ => return None,
        };
        by_name
            .filter(|(named, _)| *named == format)
            .or(Some((format, stem)))
    }
}

/// Whether a name needs nothing before its end. `results.json` alone is the first rocprof's.
fn end_is_enough(format: Format) -> bool {
    matches!(
        format,
        Format::Dispatches | Format::Statistics | Format::PcSamples
    )
}
