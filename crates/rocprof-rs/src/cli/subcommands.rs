//! The subcommands and their flags.

use std::path::PathBuf;

use clap::{ArgMatches, Args, ValueEnum};

use super::counting::DefinitionFlags;
use super::error::ParseError;
use super::explain::ExplainFlags;
use super::list_format::ListFormat;
use super::output::OutputFlags;
use super::selection::SelectionFlags;
use super::values;
use crate::options::subcommands::{
    ControlOptions, DiffOptions, DoctorOptions, KernelOrder, KernelsOptions, ListCountersOptions,
    MergeOptions, ReportOptions, Subcommand,
};

#[derive(clap::Subcommand)]
pub enum SubcommandFlags {
    /// Run a program twice, and say where the time went and what limits its kernels
    Explain(Box<ExplainFlags>),
    /// List the hardware counters that --pmc takes
    ListCounters(ListCountersFlags),
    /// List this machine's CPUs and GPUs
    ListAgents(ListAgentsFlags),
    /// Make the output files from the shards of earlier or running jobs
    Merge(MergeFlags),
    /// Say where the time went, and what to try
    Report(ReportFlags),
    /// Compare two runs, kernel by kernel
    Diff(DiffFlags),
    /// Show the registers, spills, LDS and occupancy of the kernels in a program or library
    Kernels(KernelsFlags),
    /// Start or stop recording in a job that is running
    Control(ControlFlags),
    /// Check this machine, and test each backend on each GPU
    Doctor(DoctorFlags),
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Manuals { folder: PathBuf },
    /// Answer a question of another rocprof-rs process
    #[command(hide = true)]
    Probe { file: PathBuf },
}

#[derive(Args)]
#[command(
    after_help = "Without -o, each recording gets its own files. With it, all are \
                  combined under that name."
)]
pub struct MergeFlags {
    /// Output folders, recordings, single launches, shards or rocpd files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Args)]
pub struct ReportFlags {
    /// An output folder, a recording, or a CSV or rocpd file of ours or rocprofv3's
    path: PathBuf,
    /// How to print it
    #[arg(long, default_value = "table")]
    format: ListFormat,
    /// Also write an interactive page that needs no other file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Leave the application's arguments out of the JSON; the page never has them
    #[arg(long)]
    hide_arguments: bool,
    #[command(flatten)]
    raw: RawCsvFlag,
    #[command(flatten)]
    selection: SelectionFlags,
}

#[derive(Args)]
pub struct DiffFlags {
    /// Anything that `report` takes
    before: PathBuf,
    /// Likewise
    after: PathBuf,
    /// Exit with 1 if kernel time, or a kernel's mean, rose by more than this beyond the noise
    #[arg(long, value_name = "PERCENT", value_parser = values::percent)]
    fail_above: Option<f64>,
    /// Also write a page with the two runs side by side
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// How to print it
    #[arg(long, default_value = "table")]
    format: ListFormat,
    #[command(flatten)]
    raw: RawCsvFlag,
    #[command(flatten)]
    selection: SelectionFlags,
}

#[derive(Args)]
struct RawCsvFlag {
    /// In CSV, put no apostrophe before text that a spreadsheet would take for a formula
    #[arg(long)]
    raw_csv: bool,
}

#[derive(Args)]
pub struct KernelsFlags {
    /// Programs, shared libraries, objects, offload bundles, code objects, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only for this architecture, such as gfx942
    #[arg(long, value_name = "GFX")]
    arch: Option<String>,
    /// Only kernels with a match in their full or short name
    #[arg(long, value_name = "REGEX", value_parser = regex_lite::Regex::new)]
    kernel: Option<regex_lite::Regex>,
    /// Only kernels that spill registers
    #[arg(long)]
    spills: bool,
    /// Sort by this, from the most down, or from the lowest occupancy up
    #[arg(long, value_name = "KEY")]
    sort: Option<SortKey>,
    /// Print each kernel's assembly, with its source lines and its mix of instructions
    #[arg(long)]
    disassemble: bool,
    /// Give every kernel a row in the table, however many there are
    #[arg(long)]
    all: bool,
    /// How to print the list
    #[arg(long, default_value = "table")]
    format: ListFormat,
    #[command(flatten)]
    raw: RawCsvFlag,
}

#[derive(Clone, Copy, ValueEnum)]
enum SortKey {
    Name,
    Vgprs,
    Agprs,
    Sgprs,
    Spills,
    Lds,
    Scratch,
    Occupancy,
}

impl From<SortKey> for KernelOrder {
    fn from(key: SortKey) -> Self {
        match key {
            SortKey::Name => Self::Name,
            SortKey::Vgprs => Self::Vgprs,
            SortKey::Agprs => Self::Agprs,
            SortKey::Sgprs => Self::Sgprs,
            SortKey::Spills => Self::Spills,
            SortKey::Lds => Self::Lds,
            SortKey::Scratch => Self::Scratch,
            SortKey::Occupancy => Self::Occupancy,
        }
    }
}

#[derive(Args)]
pub struct ControlFlags {
    /// Whether to record from now on
    action: Action,
    /// The job's output folder, or its recording
    path: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Action {
    Start,
    Stop,
}

#[derive(Args)]
pub struct ListCountersFlags {
    /// Show only counters with this in their name or description
    pattern: Option<String>,
    /// List for this architecture, such as gfx942, in place of this machine's GPUs
    #[arg(long, value_name = "GFX")]
    arch: Option<String>,
    /// The ROCm to look in first
    #[arg(long, value_name = "DIR")]
    rocm_root: Option<PathBuf>,
    #[command(flatten)]
    definitions: DefinitionFlags,
    /// How to print the list
    #[arg(long, default_value = "table")]
    format: ListFormat,
}

#[derive(Args)]
pub struct ListAgentsFlags {
    /// How to print the list
    #[arg(long, default_value = "table")]
    format: ListFormat,
}

#[derive(Args)]
pub struct DoctorFlags {
    /// The ROCm to look in first
    #[arg(long, value_name = "DIR")]
    rocm_root: Option<PathBuf>,
    /// How to print the findings
    #[arg(long, default_value = "table")]
    format: DoctorFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum DoctorFormat {
    Table,
    Json,
}

impl SubcommandFlags {
    /// `matches` are the subcommand's own.
    pub fn into_options(self, matches: &ArgMatches) -> Result<Subcommand, ParseError> {
        let in_lower_case = |arch: Option<String>| arch.map(|arch| arch.to_ascii_lowercase());
        Ok(match self {
            Self::Explain(flags) => Subcommand::Explain(Box::new(flags.into_options(matches)?)),
            Self::ListCounters(flags) => Subcommand::ListCounters(ListCountersOptions {
                pattern: flags.pattern.unwrap_or_default(),
                arch: in_lower_case(flags.arch),
                rocm_root: flags.rocm_root,
                definition_files: flags.definitions.extra_counters,
                format: flags.format.into(),
            }),
            Self::ListAgents(flags) => Subcommand::ListAgents {
                format: flags.format.into(),
            },
            Self::Merge(flags) => Subcommand::Merge(MergeOptions {
                paths: flags.paths,
                output: flags.output.into_options()?,
            }),
            Self::Report(flags) => Subcommand::Report(ReportOptions {
                path: flags.path,
                selection: flags.selection.into(),
                format: flags.format.into(),
                html: flags.html,
                hide_arguments: flags.hide_arguments,
                raw_csv: flags.raw.raw_csv,
            }),
            Self::Diff(flags) => Subcommand::Diff(DiffOptions {
                before: flags.before,
                after: flags.after,
                selection: flags.selection.into(),
                fail_above: flags.fail_above,
                html: flags.html,
                format: flags.format.into(),
                raw_csv: flags.raw.raw_csv,
            }),
            Self::Kernels(flags) => Subcommand::Kernels(KernelsOptions {
                paths: flags.paths,
                arch: in_lower_case(flags.arch),
                kernel: flags.kernel,
                only_spilling: flags.spills,
                order: flags.sort.map(Into::into),
                lists_all: flags.all,
                disassembles: flags.disassemble,
                format: flags.format.into(),
                raw_csv: flags.raw.raw_csv,
            }),
            Self::Control(flags) => Subcommand::Control(ControlOptions {
                pauses: flags.action == Action::Stop,
                path: flags.path,
            }),
            Self::Doctor(flags) => Subcommand::Doctor(DoctorOptions {
                rocm_root: flags.rocm_root,
                prints_json: matches!(flags.format, DoctorFormat::Json),
            }),
            Self::Manuals { folder } => Subcommand::Manuals { folder },
            Self::Probe { file } => Subcommand::Probe { file },
        })
    }
}
