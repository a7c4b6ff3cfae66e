//! The flags that choose counters, and the dispatches to count.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Args)]
#[command(next_help_heading = "Counters")]
pub struct Counting {
    /// Counters and derived metrics to read for each dispatch; each --pmc is a run of its own
    #[arg(long, value_name = "COUNTER", num_args = 1..)]
    pmc: Vec<String>,
    /// The words after each `--pmc`.
    #[arg(skip)]
    pub lists: Vec<Vec<String>>,
    /// A ready-made set of counters that fits one pass
    #[arg(long, value_name = "SET", num_args = 1.., value_delimiter = ',', ignore_case = true)]
    pub preset: Vec<Preset>,
    /// Run the application once for each pass that the counters need
    #[arg(long, value_name = "MODE", conflicts_with = "multiplex")]
    pub replay_mode: Option<ReplayMode>,
    /// Run once, with groups of counters taking turns over each kernel's dispatches
    #[arg(long)]
    pub multiplex: bool,
    /// How many of a kernel's dispatches each group has in its turn
    #[arg(long, value_name = "COUNT", default_value = "1", value_parser = clap::value_parser!(u64).range(1..))]
    pub pmc_group_interval: u64,
    /// Read the counters of each whole GPU at this interval, as in 10ms, while kernels run as they would
    #[arg(long, value_name = "TIME", value_parser = interval)]
    #[arg(conflicts_with_all = ["multiplex", "replay_mode", "per_instance", "kernel_include_regex", "kernel_exclude_regex", "kernel_iteration_range", "roctx_include"])]
    pub pmc_interval: Option<u64>,
    /// Print the passes, and run nothing
    #[arg(long, alias = "echo")]
    pub dry_run: bool,
    /// Go on without the counters that are not known
    #[arg(long)]
    pub skip_unknown_counters: bool,
    #[command(flatten)]
    pub definitions: Definitions,
    /// List the counters in rocprofv3's layout
    #[arg(short = 'L', long)]
    pub list_avail: bool,
    /// Count only kernels whose names match
    #[arg(long, value_name = "REGEX", value_parser = regex, allow_hyphen_values = true)]
    pub kernel_include_regex: Option<String>,
    /// Do not count kernels whose names match
    #[arg(long, value_name = "REGEX", value_parser = regex, allow_hyphen_values = true)]
    pub kernel_exclude_regex: Option<String>,
    /// Count only these dispatches of each kernel name, from 1, as in [1-3],8
    #[arg(long, value_name = "RANGE", num_args = 1.., value_parser = iterations)]
    pub kernel_iteration_range: Vec<Iterations>,
    /// Count only dispatches launched inside a ROCTx range that matches
    #[arg(long, value_name = "REGEX", value_parser = regex, allow_hyphen_values = true)]
    pub roctx_include: Option<String>,
}

#[derive(Args, Default)]
pub struct Definitions {
    /// A YAML file that defines more counters and metrics
    #[arg(short = 'E', long, value_name = "FILE")]
    pub extra_counters: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ReplayMode {
    Application,
    #[value(hide = true)]
    Kernel,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Preset {
    /// Occupancy, and what waves spend their time on
    Waves,
    /// Traffic to and from device memory
    Memory,
    /// L1 and L2 requests and hits
    Cache,
    /// LDS use and bank conflicts
    Lds,
    /// Matrix instructions
    Mfma,
}

impl From<Preset> for counters::Preset {
    fn from(preset: Preset) -> Self {
        match preset {
            Preset::Waves => Self::Waves,
            Preset::Memory => Self::Memory,
            Preset::Cache => Self::Cache,
            Preset::Lds => Self::Lds,
            Preset::Mfma => Self::Mfma,
        }
    }
}

/// In nanoseconds.
fn interval(text: &str) -> Result<u64, &'static str> {
    let time: jiff::SignedDuration = text
        .parse()
        .map_err(|_| "write it with its unit, as in 500us, 10ms or 1s")?;
    let nanoseconds = u64::try_from(time.as_nanos())
        .ok()
        .filter(|time| (100_000..=3_600_000_000_000).contains(time));
    nanoseconds.ok_or("it must be from 100us to 1h")
}

pub fn regex(text: &str) -> Result<String, regex_lite::Error> {
    regex_lite::Regex::new(text).map(|_| text.to_owned())
}

#[derive(Clone)]
pub struct Iterations(pub Vec<RangeInclusive<u64>>);

/// Brackets mean nothing to rocprofv3 either.
fn iterations(text: &str) -> Result<Iterations, String> {
    let joined = text.split('-').map(str::trim).collect::<Vec<_>>().join("-");
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        match (
            first.parse::<u64>(),
            if last.is_empty() {
                Ok(u64::MAX)
            } else {
                last.parse()
            },
        ) {
            (Ok(first), Ok(last)) if first <= last && last > 0 => Ok(first..=last),
            _ => Err(format!(
                "{item} is not a dispatch or a rising range of them, counted from 1, as in [1-3],8"
            )),
        }
    };
    joined
        .split(['[', ']', ',', ' '])
        .filter(|item| !item.is_empty())
        .map(range)
        .collect::<Result<_, _>>()
        .map(Iterations)
}
