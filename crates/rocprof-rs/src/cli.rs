//! The command line. The run's flags have rocprofv3's spellings and meanings.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, Parser, ValueEnum};
use export::NameStyle;
use shard::RankSet;

use crate::listing::Format;
use crate::messages::Level;

const EXAMPLES: &str = "\
Examples:
  rocprof-rs -- ./app                                   time every kernel
  rocprof-rs --pmc SQ_WAVES GRBM_COUNT -- ./app         count, one kernel at a time
  rocprof-rs --pmc SQ_WAVES -d out -o run -- ./app      write out/run_*.csv
  rocprof-rs list-counters lds                          find a counter";

/// Profile the kernels of an AMD GPU program: times, registers, LDS and hardware counters
#[derive(Parser)]
#[command(
    name = "rocprof-rs",
    version,
    override_usage = "rocprof-rs [OPTIONS] -- APP [ARGS]...\n       rocprof-rs <COMMAND>",
    after_help = EXAMPLES,
    args_conflicts_with_subcommands = true,
    arg_required_else_help = true,
    disable_version_flag = true
)]
pub struct Cli {
    #[command(subcommand)]
    pub subcommand: Option<Subcommand>,
    /// Print the version
    #[arg(short = 'v', long, short_alias = 'V', action = ArgAction::Version)]
    version: (),
    #[command(flatten)]
    pub run: Run,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// List the hardware counters that --pmc takes
    ListCounters(ListCounters),
    /// List this machine's CPUs and GPUs
    ListAgents(ListAgents),
    /// Make the output files from the shards of earlier or running jobs
    Merge(Merge),
    /// Check this machine, and test each backend on each GPU
    Doctor(Doctor),
    /// Answer a question of another rocprof-rs process
    #[command(hide = true)]
    Probe { question: String, answer: PathBuf },
}

#[derive(Args)]
pub struct Run {
    /// Write a row for each kernel dispatch (the default without --pmc)
    #[arg(long, help_heading = "What to collect")]
    pub kernel_trace: bool,
    /// Hardware counters to read for each dispatch, separated by spaces or commas
    #[arg(long, value_name = "COUNTER", num_args = 1.., action = ArgAction::Set, help_heading = "What to collect")]
    pub pmc: Option<Vec<String>>,

    /// Profile only these ranks, as in 0-3,8; the others run untouched
    #[arg(long, value_name = "RANKS", help_heading = "What to collect")]
    pub profile_mpi_ranks: Option<RankSet>,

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
    /// The ROCm in which to look first for the SDK and aqlprofile; the application keeps its own runtime
    #[arg(long, value_name = "DIR", help_heading = "Environment")]
    pub rocm_root: Option<PathBuf>,
    /// How to attach to the application's GPU runtime
    #[arg(long, default_value = "auto", help_heading = "Environment")]
    pub backend: Backend,

    /// The program to profile, and its arguments
    #[arg(last = true, value_name = "APP")]
    pub command: Vec<OsString>,
}

/// The flags that a run and `merge` share.
#[derive(Args)]
pub struct Files {
    /// The folder for the output files; it may hold placeholders
    #[arg(short = 'd', long, value_name = "DIR", help_heading = "Output")]
    pub output_directory: Option<OsString>,
    /// The start of the files' names; it may hold placeholders, such as %job% and %rank%
    #[arg(short = 'o', long, value_name = "NAME", help_heading = "Output")]
    pub output_file: Option<OsString>,
    /// The format of the output files
    #[arg(short = 'f', long, value_name = "FORMAT", num_args = 1.., value_delimiter = ',', ignore_case = true)]
    #[arg(default_value = "csv", help_heading = "Output")]
    pub output_format: Vec<OutputFormat>,
    /// Do not demangle kernel names
    #[arg(short = 'M', long, help_heading = "Output")]
    pub mangled_kernels: bool,
    /// Cut kernel names down to the function's own name
    #[arg(short = 'T', long, help_heading = "Output")]
    pub truncate_kernels: bool,
    /// How Agent_Id numbers the GPUs
    #[arg(
        short = 'A',
        long,
        value_name = "INDEX",
        default_value = "relative",
        help_heading = "Output"
    )]
    pub agent_index: AgentIndex,
    /// How much to say on stderr
    #[arg(
        long,
        value_name = "LEVEL",
        default_value = "info",
        ignore_case = true,
        help_heading = "Output"
    )]
    pub log_level: Level,

    /// Exit with 125 in place of 0 if data is missing
    #[arg(long, help_heading = "Output")]
    pub strict: bool,
}

impl Files {
    pub fn options(&self) -> export::Options {
        export::Options {
            names: match (self.truncate_kernels, self.mangled_kernels) {
                (true, _) => NameStyle::Truncated,
                (false, true) => NameStyle::Mangled,
                (false, false) => NameStyle::Demangled,
            },
            agent_index: match self.agent_index {
                AgentIndex::Absolute => export::AgentIndex::Absolute,
                AgentIndex::Relative => export::AgentIndex::Relative,
                AgentIndex::TypeRelative => export::AgentIndex::TypeRelative,
            },
        }
    }
}

/// As in SLURM, K, M and G are powers of 1,024.
fn size(text: &str) -> Result<u64, String> {
    let bytes = parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .map_err(|error| error.to_string())?;
    Some(bytes).filter(|bytes| *bytes >= 64 << 10).ok_or("a shard needs at least 64K".to_owned())
}

#[derive(Args)]
#[command(
    after_help = "Without -o, each recording gets its own files. With it, all are combined under that name."
)]
pub struct Merge {
    /// Output folders, recordings, single launches or shards
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub files: Files,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum OutputFormat {
    Csv,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum AgentIndex {
    /// "Agent N", by its node in the driver's topology
    Absolute,
    /// "Agent N", counting the CPUs and GPUs that the job can see
    Relative,
    /// "GPU N", counting the GPUs that the job can see
    TypeRelative,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Backend {
    /// sdk where the application's runtime has an SDK, else hsa
    Auto,
    /// rocprofiler-sdk, which AMD's builds of ROCm have from 6.2 on
    Sdk,
    /// ROCr's tool interface, which every build of ROCm has
    Hsa,
}

#[derive(Args)]
pub struct ListCounters {
    /// Show only counters with this in their name or description
    pub pattern: Option<String>,
    /// List for this architecture, such as gfx942, in place of this machine's GPUs
    #[arg(long, value_name = "GFX")]
    pub arch: Option<String>,
    /// The ROCm to look in first
    #[arg(long, value_name = "DIR")]
    pub rocm_root: Option<PathBuf>,
    /// How to print the list
    #[arg(long, default_value = "table")]
    pub format: Format,
}

#[derive(Args)]
pub struct ListAgents {
    /// How to print the list
    #[arg(long, default_value = "table")]
    pub format: Format,
}

#[derive(Args)]
pub struct Doctor {
    /// The ROCm to look in first
    #[arg(long, value_name = "DIR")]
    pub rocm_root: Option<PathBuf>,
    /// How to print the findings
    #[arg(long, default_value = "table")]
    pub format: ReportFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReportFormat {
    Table,
    Json,
}
