//! The grammar of the whole command line, as clap's `Command`.

use std::env;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command, CommandFactory, Parser};

use super::run::RunFlags;
use super::subcommands::SubcommandFlags;
use super::{explain, unsupported};

/// The id of a flag, and the environment variable that gives its default.
pub type DefaultVariable = (&'static str, &'static str);

/// The variables that rocprofv3 reads.
pub const DEFAULT_VARIABLES: [DefaultVariable; 5] = [
    ("output_file", "ROCPROF_OUTPUT_FILE_NAME"),
    ("output_directory", "ROCPROF_OUTPUT_PATH"),
    ("output_format", "ROCPROF_OUTPUT_FORMAT"),
    ("profile_mpi_ranks", "ROCPROF_MPI_RANKS"),
    ("preload", "ROCPROF_PRELOAD"),
];

const EXAMPLES: &str = "\
Examples:
  rocprof-rs explain -- ./app                           why it is slow, from two runs
  rocprof-rs -- ./app                                   time every kernel
  rocprof-rs --pmc SQ_WAVES GRBM_COUNT -- ./app         count, one kernel at a time
  rocprof-rs --pmc SQ_WAVES -d out -o run -- ./app      write out/run_*.csv
  rocprof-rs --preset cache -- ./app                    a ready-made set of counters
  rocprof-rs --cpu-sample -- ./app                      and what the host was doing
  rocprof-rs --launch-stacks --power -- ./app           and the line and the energy behind it
  rocprof-rs --pc-sample -- ./app                       the lines inside each kernel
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
    pub subcommand: Option<SubcommandFlags>,
    /// Print the version
    #[arg(short = 'v', long, short_alias = 'V', action = ArgAction::Version)]
    version: (),
    #[command(flatten)]
    pub run: RunFlags,
}

/// The grammar that `--help` shows, in which a switch takes no value. An empty variable is unset.
pub fn plain(variables: &[DefaultVariable]) -> Command {
    let for_explain = |command| complete_run_flags(explain::adjust_help(command), variables);
    complete_run_flags(Cli::command(), variables).mut_subcommand(explain::NAME, for_explain)
}

/// Adds rocprofv3's flags that do nothing here, and the defaults from the environment.
fn complete_run_flags(command: Command, variables: &[DefaultVariable]) -> Command {
    let mut command = command.args(unsupported::flags());
    for (id, variable) in variables {
        if env::var_os(variable).is_some_and(|value| !value.is_empty()) {
            command = command.mut_arg(id, |flag| flag.env(variable));
        }
    }
    command
}

/// rocprofv3's grammar, in which a switch may take a value, as in `--hsa-trace=no`.
pub fn with_switch_values(variables: &[DefaultVariable]) -> Command {
    plain(variables)
        .mut_args(allow_value)
        .mut_subcommand("merge", |merge| merge.mut_args(allow_value))
        .mut_subcommand(explain::NAME, |explain| explain.mut_args(allow_value))
}

fn allow_value(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    flag.action(ArgAction::Set)
        .num_args(0..=1)
        .value_parser(BoolishValueParser::new())
        .default_value("no")
        .default_missing_value("yes")
}
