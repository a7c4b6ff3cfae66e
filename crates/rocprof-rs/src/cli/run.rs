//! The flags of a run.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, ValueEnum};
use launch::RankSet;

use super::{Counting, Files, Sampling, Tracing};

#[derive(Args)]
pub struct Run {
    /// A text, YAML or JSON file of counters and flags, as rocprofv3 takes
    #[arg(
        short = 'i',
        long,
        value_name = "FILE",
        help_heading = "What to collect"
    )]
    pub input: Option<PathBuf>,
    /// Profile only these ranks, as in 0-3,8; the others run untouched
    #[arg(long, value_name = "RANKS", help_heading = "What to collect")]
    pub profile_mpi_ranks: Option<RankSet>,

    #[command(flatten)]
    pub counting: Counting,
    #[command(flatten)]
    pub tracing: Tracing,
    #[command(flatten)]
    pub sampling: Sampling,
    #[command(flatten)]
    pub files: Files,

    /// Only record; `rocprof-rs merge` makes the files later
    #[arg(long, conflicts_with = "strict", help_heading = "Recording")]
    pub no_merge: bool,
    /// With no, remove the shards after a complete merge
    #[arg(long, value_name = "yes|no", default_value = "yes", default_missing_value = "yes", num_args = 0..=1)]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = "Recording")]
    pub keep_shards: bool,
    /// Stop recording a process when its shard has this size, as in 500M or 2GiB
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Recording")]
    pub max_size: Option<u64>,
    /// Where to unpack the tool library; every node must see it [default: beside the shards]
    #[arg(long, value_name = "DIR", help_heading = "Recording")]
    pub tool_dir: Option<PathBuf>,

    /// Libraries to put first in LD_PRELOAD, such as a sanitizer's
    #[arg(long, value_name = "LIBRARY", num_args = 1.., value_delimiter = ':', help_heading = "Environment")]
    pub preload: Vec<PathBuf>,
    /// The ROCm in which to look first for the SDK, aqlprofile and counter definitions; the application keeps its own runtime
    #[arg(long, value_name = "DIR", help_heading = "Environment")]
    pub rocm_root: Option<PathBuf>,
    /// How to attach to the application's GPU runtime
    #[arg(long, default_value = "auto", help_heading = "Environment")]
    pub backend: Backend,

    /// The long names of the flags that were written out.
    #[arg(skip)]
    pub given: Vec<String>,

    /// The program to profile, and its arguments
    #[arg(last = true, value_name = "APP", help_heading = "Arguments")]
    pub command: Vec<OsString>,
}

/// As in SLURM, K, M and G are powers of 1,024.
fn size(text: &str) -> Result<u64, String> {
    let bytes = parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .map_err(|error| error.to_string())?;
    Some(bytes)
        .filter(|bytes| *bytes >= 64 << 10)
        .ok_or("a shard needs at least 64K".to_owned())
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Backend {
    /// hsa, unless there is an SDK and dispatches are counted, a trace needs it, or the runtime is unknown
    Auto,
    /// rocprofiler-sdk, which AMD's builds of ROCm have from 6.2 on
    Sdk,
    /// ROCr's tool interface, which every build of ROCm has
    Hsa,
}
