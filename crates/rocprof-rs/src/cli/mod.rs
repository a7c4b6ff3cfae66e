//! The command line. The run's flags have rocprofv3's spellings and meanings.

mod counting;
mod files;
mod foreign;
mod parsing;
mod run;
mod sampling;
mod tracing;

use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, ValueEnum};

use crate::terminal::listing::Format;
pub use counting::{Counting, Definitions, ReplayMode};
pub use files::Files;
pub use parsing::{Refusal, flag_names, parse};
pub use run::{Backend, Run};
use sampling::Sampling;
use tracing::Tracing;

const EXAMPLES: &str = "\
Examples:
  rocprof-rs -- ./app                                   time every kernel
  rocprof-rs --pmc SQ_WAVES GRBM_COUNT -- ./app         count, one kernel at a time
  rocprof-rs --pmc SQ_WAVES -d out -o run -- ./app      write out/run_*.csv
  rocprof-rs --preset cache -- ./app                    a ready-made set of counters
  rocprof-rs --cpu-sample -- ./app                      and what the host was doing
  rocprof-rs report out --html report.html              where the time went, and what to try
  rocprof-rs list-counters lds                          find a counter";

/// Profile the kernels of an AMD GPU program: times, registers, LDS and hardware counters
#[derive(Parser)]
#[command(
    name = "rocprof-rs",
    version,
    override_usage = "rocprof-rs [OPTIONS] -- APP [ARGS]...\n       rocprof-rs <COMMAND>",
    after_help = EXAMPLES,
    args_conflicts_with_subcommands = true,
    args_override_self = true,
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
    /// Say where the time went, and what to try
    Report(Report),
    /// Compare two runs, kernel by kernel
    Diff(Diff),
    /// Show the registers, spills, LDS and occupancy of the kernels in a program or library
    Kernels(Kernels),
    /// Start or stop recording in a job that is running
    Control(Control),
    /// Check this machine, and test each backend on each GPU
    Doctor(Doctor),
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Manuals { folder: PathBuf },
    /// Answer a question of another rocprof-rs process
    #[command(hide = true)]
    Probe { file: PathBuf },
}

#[derive(Args)]
#[command(
    after_help = "Without -o, each recording gets its own files. With it, all are combined under that name."
)]
pub struct Merge {
    /// Output folders, recordings, single launches, shards or rocpd files
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub files: Files,
}

#[derive(Args)]
pub struct Report {
    /// An output folder, a recording, or a CSV or rocpd file of ours or rocprofv3's
    pub path: PathBuf,
    /// How to print it
    #[arg(long, default_value = "table")]
    pub format: Format,
    /// Also write an interactive page that needs no other file
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Leave the application's arguments out of the JSON; the page never has them
    #[arg(long)]
    pub hide_arguments: bool,
    #[command(flatten)]
    pub raw: RawCsv,
}

#[derive(Args)]
pub struct Diff {
    /// Anything that `report` takes
    pub before: PathBuf,
    /// Likewise
    pub after: PathBuf,
    /// Exit with 1 if kernel time, or a kernel's mean, rose by more than this beyond the noise
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub fail_above: Option<f64>,
    /// How to print it
    #[arg(long, default_value = "table")]
    pub format: Format,
    #[command(flatten)]
    pub raw: RawCsv,
}

#[derive(Args)]
pub struct RawCsv {
    /// In CSV, put no apostrophe before text that a spreadsheet would take for a formula
    #[arg(long)]
    pub raw_csv: bool,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .trim()
        .parse()
        .ok()
        .filter(|percent| *percent >= 0.0)
        .ok_or("write it as in 5%")
}

#[derive(Args)]
pub struct Kernels {
    /// A program, shared library, object, offload bundle or code object
    pub file: PathBuf,
    /// Only for this architecture, such as gfx942
    #[arg(long, value_name = "GFX")]
    pub arch: Option<String>,
    /// How to print the list
    #[arg(long, default_value = "table")]
    pub format: Format,
    #[command(flatten)]
    pub raw: RawCsv,
}

#[derive(Args)]
pub struct Control {
    /// Whether to record from now on
    pub action: Action,
    /// The job's output folder, or its recording
    pub path: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Action {
    Start,
    Stop,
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
    #[command(flatten)]
    pub definitions: Definitions,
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
