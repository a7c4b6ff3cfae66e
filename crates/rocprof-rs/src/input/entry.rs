//! A job as it was written, before it is combined with the command line.

use crate::cli::keys::Key;
use crate::options::job::{CounterName, JOB_FOLDER, JobCounters};

/// The most jobs in one input file.
pub const MOST_JOBS: usize = 256;

/// A `--pmc`, a `pmc:` line, or a job of a YAML or JSON file.
pub struct Entry {
    pub counters: JobCounters,
    /// The keys that stand for flags.
    pub keys: Vec<Key>,
    /// The start of the name of the job's folder.
    pub folder_prefix: &'static str,
}

impl Entry {
    pub fn new(counters: JobCounters) -> Self {
        Self {
            counters,
            keys: Vec::new(),
            folder_prefix: JOB_FOLDER,
        }
    }
}

/// The counters in a text that separates them with spaces or commas.
pub fn counter_names(text: &str, line: Option<usize>) -> impl Iterator<Item = CounterName> {
    counters::split_names(text).map(move |name| CounterName {
        text: name.trim_matches(['"', '\'']).to_owned(),
        line,
    })
}
