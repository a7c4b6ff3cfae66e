//! What can be wrong with an input file, or with the jobs of a command line.

use std::path::PathBuf;

use counters::document::{DocumentError, Fault, LineFault};

use super::entry::MOST_JOBS;
use crate::cli::error::ParseError;
use crate::options::job::LAST_GPU;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("--pmc names no counter; `rocprof-rs list-counters` shows the known ones")]
    EmptyPmc,
    #[error(transparent)]
    Unreadable(#[from] Fault),
    #[error("{}:{error}", file.display())]
    InFile { file: PathBuf, error: LineError },
    /// A job's keys do not go together with each other, or with the command line.
    #[error(transparent)]
    Keys(#[from] ParseError),
}

/// A mistake in a file that is not named yet.
#[derive(Debug, thiserror::Error)]
#[error("{line}: {mistake}")]
pub struct LineError {
    pub line: usize,
    pub mistake: Mistake,
}

#[derive(Debug, thiserror::Error)]
pub enum Mistake {
    /// The YAML or JSON is malformed, or has a value of the wrong shape.
    #[error(transparent)]
    Document(DocumentError),
    #[error("there are more than the limit of {MOST_JOBS} passes")]
    TooManyJobs,
    #[error("there are more than the limit of {0} counters")]
    TooManyCounters(usize),
    #[error("every job is empty")]
    OnlyEmptyJobs,
    #[error("{key} is not a key of a job{}", suggestion(nearest))]
    UnknownKey {
        key: String,
        nearest: Option<String>,
    },
    #[error("{key}: {cause}")]
    BadValue { key: String, cause: ParseError },
    #[error("a job has either pmc or pmc_groups")]
    PmcAndPmcGroups,
    #[error("a line starts with pmc:, gpu:, range: or kernel:, but this is {0:?}")]
    UnknownLine(String),
    #[error("no pmc: line names a counter")]
    NoPmcLine,
    #[error("{0:?} is not a list of GPUs from 0 to {LAST_GPU}, such as 0,2 or 0:3")]
    NotGpus(String),
    #[error("{0:?} is not a range of dispatches such as 0:2")]
    NotARange(String),
}

impl Mistake {
    pub fn at(self, line: usize) -> LineError {
        LineError {
            line,
            mistake: self,
        }
    }
}

impl From<LineFault> for LineError {
    fn from((line, cause): LineFault) -> Self {
        Mistake::Document(cause).at(line)
    }
}

fn suggestion(nearest: &Option<String>) -> String {
    nearest
        .as_ref()
        .map(|key| format!("; did you mean {key}?"))
        .unwrap_or_default()
}
