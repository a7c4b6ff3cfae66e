//! Jobs: the passes that the user spells out, each as a `--pmc`, a `pmc:` line or a job of an input
//! file. A command line that spells out none has one job.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::run::RunOptions;

/// The highest index in a `gpu:` line. Eight MI300X in partitions are 64 GPUs.
pub const LAST_GPU: u32 = 127;
/// The start of the name of a `pmc:` line's folder.
pub const PMC_LINE_FOLDER: &str = "pmc_";
/// The start of the name of any other job's folder.
pub const JOB_FOLDER: &str = "pass_";

#[derive(Debug)]
pub struct Job {
    /// The command line's options, with the job's keys applied.
    pub options: RunOptions,
    pub counters: JobCounters,
    /// The folder for the job's own files, such as `pmc_2`, if it has one.
    pub folder: Option<String>,
}

impl Job {
    pub fn has_counters(&self) -> bool {
        !self.counters.groups.is_empty() || !self.options.counting.presets.is_empty()
    }
}

/// The counters that a job names, and the filters that only a text input file can give.
#[derive(Clone, Debug, Default)]
pub struct JobCounters {
    /// There are several only if they take turns.
    pub groups: Vec<Vec<CounterName>>,
    pub takes_turns: bool,
    /// The GPUs to count on. Empty means all.
    pub gpus: BTreeSet<GpuSpan>,
    /// A counted kernel's name must contain one of these, if there are any.
    pub kernels: Vec<String>,
    /// Among all of a process's dispatches, from 1.
    pub dispatches: Option<RangeInclusive<u64>>,
}

/// A counter as the user wrote it.
#[derive(Clone, Debug)]
pub struct CounterName {
    pub text: String,
    /// The line of the input file, unless the name is from the command line.
    pub line: Option<usize>,
}

/// GPU indexes from `first` to `last` inclusive, or else to the machine's last GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GpuSpan {
    pub first: u32,
    pub last: Option<u32>,
}
