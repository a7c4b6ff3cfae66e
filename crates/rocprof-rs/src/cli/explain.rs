//! The flags of `explain`: nearly all of a run's, and those that shape a report.

use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command};

use super::error::ParseError;
use super::list_format::ListFormat;
use super::run::RunFlags;
use crate::options::explain::ExplainOptions;

pub const NAME: &str = "explain";

/// The id of each of a run's flags that `explain` refuses, how it is written, and why.
const REFUSED: [(&str, &str, &str); 3] = [
    (
        "input",
        "--input",
        "it plans its own runs; --pmc adds counters to the second",
    ),
    (
        "pmc_interval",
        "--pmc-interval",
        "it needs the counters of single kernels, and not of whole GPUs",
    ),
    (
        "list_avail",
        "--list-avail",
        "`rocprof-rs list-counters` lists the counters",
    ),
];

/// The ids of the flags whose help would be wrong here, with the right one.
const OWN_HELP: [(&str, &str); 2] = [
    (
        "pmc",
        "More counters and derived metrics for the second run",
    ),
    (
        "profile_mpi_ranks",
        "Profile only these ranks, as in 0-3,8; the others run twice too, and record nothing",
    ),
];

/// Fits the help of a run's flags to `explain`.
pub fn adjust_help(mut command: Command) -> Command {
    for (id, ..) in REFUSED {
        command = command.mut_arg(id, |flag| flag.hide(true));
    }
    for (id, help) in OWN_HELP {
        command = command.mut_arg(id, |flag| flag.help(help));
    }
    command
}

#[derive(Args)]
#[command(
    override_usage = "rocprof-rs explain [OPTIONS] -- APP [ARGS]...",
    after_help = "The application runs twice. The first run traces kernels, copies, HIP calls, \
                  markers and launch stacks. The second counts a few calls of the kernels that \
                  took the time, with --preset limits and any other counters that are asked for."
)]
pub struct ExplainFlags {
    /// How to print the report; with csv or json, the application's stdout goes to stderr
    #[arg(long, default_value = "table", help_heading = "The report")]
    format: ListFormat,
    /// Also write an interactive page that needs no other file
    #[arg(long, value_name = "FILE", help_heading = "The report")]
    html: Option<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
}

impl ExplainFlags {
    pub fn into_options(mut self, matches: &ArgMatches) -> Result<ExplainOptions, ParseError> {
        let is_written = |id| matches.value_source(id) == Some(ValueSource::CommandLine);
        if let Some((_, flag, why)) = REFUSED.into_iter().find(|(id, ..)| is_written(id)) {
            return Err(ParseError::NotForExplain { flag, why });
        }
        self.run.tracing.is_for_explain = true;
        self.run.complete_from(matches);
        let run = self.run.into_options()?;
        if !run.tracing.kernels {
            return Err(ParseError::NotForExplain {
                flag: "--kernel-trace=no",
                why: "it chooses the kernels to count from their trace",
            });
        }
        if !run.keeps_shards {
            return Err(ParseError::NotForExplain {
                flag: "--keep-shards=no",
                why: "the shards are what ties its two runs into one report",
            });
        }
        Ok(ExplainOptions {
            run,
            format: self.format.into(),
            html: self.html,
        })
    }
}
