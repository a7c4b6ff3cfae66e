//! The flags of a run.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, Args, ValueEnum};
use launch::RankSet;

use super::counting::CountingFlags;
use super::error::ParseError;
use super::output::OutputFlags;
use super::pc_sampling::PcSamplingFlags;
use super::sampling::SamplingFlags;
use super::tracing::TracingFlags;
use super::values::shard_size;
use crate::options::run::RunOptions;

#[derive(Args, Clone)]
pub struct RunFlags {
    /// A text, YAML or JSON file of counters and flags, as rocprofv3 takes
    #[arg(
        short = 'i',
        long,
        value_name = "FILE",
        help_heading = "What to collect"
    )]
    input: Option<PathBuf>,
    /// Profile only these ranks, as in 0-3,8; the others run untouched
    #[arg(long, value_name = "RANKS", help_heading = "What to collect")]
    profile_mpi_ranks: Option<RankSet>,

    #[command(flatten)]
    pub counting: CountingFlags,
    #[command(flatten)]
    pub tracing: TracingFlags,
    #[command(flatten)]
    pc_sampling: PcSamplingFlags,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    output: OutputFlags,

    /// Only record; `rocprof-rs merge` makes the files later
    #[arg(long, conflicts_with = "strict", help_heading = "Recording")]
    no_merge: bool,
    /// With no, remove the shards after a complete merge
    #[arg(
        long,
        value_name = "yes|no",
        default_value = "yes",
        default_missing_value = "yes"
    )]
    #[arg(num_args = 0..=1)]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(hide_possible_values = true)]
    #[arg(help_heading = "Recording")]
    keep_shards: bool,
    /// Stop recording a process when its shard has this size, as in 500M or 2GiB
    #[arg(long, value_name = "SIZE", value_parser = shard_size, help_heading = "Recording")]
    max_size: Option<u64>,
    /// Where to unpack the tool library; every node must see it [default: beside the shards]
    #[arg(long, value_name = "DIR", help_heading = "Recording")]
    tool_dir: Option<PathBuf>,

    /// Libraries to put first in LD_PRELOAD, such as a sanitizer's
    #[arg(long, value_name = "LIBRARY", num_args = 1.., value_delimiter = ':')]
    #[arg(help_heading = "Environment")]
    preload: Vec<PathBuf>,
    /// The ROCm in which to look first for the SDK, aqlprofile and counter definitions; the
    /// application keeps its own runtime
    #[arg(long, value_name = "DIR", help_heading = "Environment")]
    rocm_root: Option<PathBuf>,
    /// How to attach to the application's GPU runtime
    #[arg(long, default_value = "auto", help_heading = "Environment")]
    backend: Backend,

    /// The program to profile, and its arguments
    #[arg(last = true, value_name = "APP", help_heading = "Arguments")]
    command: Vec<OsString>,
}

pub fn written_ids(matches: &ArgMatches) -> impl Iterator<Item = &str> {
    let ids = matches.ids().map(clap::Id::as_str);
    ids.filter(|id| matches.value_source(id) == Some(ValueSource::CommandLine))
}

/// The ids of the switches that were given `no`.
pub fn switched_off(matches: &ArgMatches) -> impl Iterator<Item = String> {
    written_ids(matches)
        .filter(|id| matches!(matches.try_get_one::<bool>(id), Ok(Some(false))))
        .map(str::to_owned)
}

impl RunFlags {
    /// Adds what clap's fields do not keep: which `--pmc` each counter is of, and who said `no`.
    pub fn complete_from(&mut self, matches: &ArgMatches) {
        let pmc_lists = matches
            .get_occurrences::<String>("pmc")
            .into_iter()
            .flatten();
        self.counting.pmc_lists = pmc_lists.map(|words| words.cloned().collect()).collect();
        self.tracing.switched_off.extend(switched_off(matches));
    }

    pub fn into_options(self) -> Result<RunOptions, ParseError> {
        let mut preload = self.preload;
        preload.retain(|library| !library.as_os_str().is_empty());
        Ok(RunOptions {
            command: self.command,
            input_file: self.input,
            ranks: self.profile_mpi_ranks,
            counting: self.counting.into_options(),
            tracing: self.tracing.into_options(),
            cpu_sampling: self.sampling.into_options(),
            pc_sampling: self.pc_sampling.into_options()?,
            output: self.output.into_options()?,
            merges: !self.no_merge,
            keeps_shards: self.keep_shards,
            max_shard_bytes: self.max_size,
            tool_folder: self.tool_dir,
            preload,
            rocm_root: self.rocm_root,
            backend: match self.backend {
                Backend::Auto => None,
                Backend::Sdk => Some(shard::Backend::Sdk),
                Backend::Hsa => Some(shard::Backend::Hsa),
            },
        })
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Backend {
    /// hsa, unless there is an SDK and dispatches are counted, a trace needs it, or the runtime is
    /// unknown
    Auto,
    /// rocprofiler-sdk, which AMD's builds of ROCm have from 6.2 on
    Sdk,
    /// ROCr's tool interface, which every build of ROCm has
    Hsa,
}
