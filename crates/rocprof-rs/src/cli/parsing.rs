//! From words to flags, with what rocprofv3's parser allows beyond clap's.

use std::env;
use std::ffi::OsString;

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, Command, CommandFactory, FromArgMatches};

use super::{Cli, Subcommand, foreign};

/// rocprofv3 takes these flags' defaults from the environment.
const VARIABLES: [(&str, &str); 5] = [
    ("output_file", "ROCPROF_OUTPUT_FILE_NAME"),
    ("output_directory", "ROCPROF_OUTPUT_PATH"),
    ("output_format", "ROCPROF_OUTPUT_FORMAT"),
    ("profile_mpi_ranks", "ROCPROF_MPI_RANKS"),
    ("preload", "ROCPROF_PRELOAD"),
];

pub enum Refusal {
    /// Also the help and the version.
    Clap(clap::Error),
    Lacking(String),
}

impl Refusal {
    /// In one line.
    pub fn cause(&self) -> String {
        match self {
            Self::Lacking(cause) => cause.clone(),
            Self::Clap(error) => {
                let text = error.to_string();
                let lines = text
                    .trim_start_matches("error: ")
                    .lines()
                    .take_while(|line| !line.is_empty());
                lines.map(str::trim).collect::<Vec<_>>().join(" ")
            }
        }
    }
}

fn command() -> Command {
    let given = VARIABLES
        .iter()
        .filter(|(_, variable)| env::var_os(variable).is_some_and(|value| !value.is_empty()));
    given.fold(
        Cli::command().args(foreign::arguments()),
        |command, (flag, variable)| command.mut_arg(flag, |flag| flag.env(variable)),
    )
}

/// Those of a run, without their dashes.
pub fn flag_names() -> Vec<String> {
    command()
        .get_arguments()
        .filter_map(|flag| Some(flag.get_long()?.to_owned()))
        .collect()
}

/// Lets a switch take a value, as in `--hsa-trace=no`.
fn with_value(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    flag.action(ArgAction::Set)
        .num_args(0..=1)
        .value_parser(BoolishValueParser::new())
        .default_value("no")
        .default_missing_value("yes")
}

pub fn parse(words: &[OsString]) -> Result<Cli, Refusal> {
    if words.get(1).is_some_and(|word| word == "--doctor") {
        return parse(&[&words[..1], &["doctor".into()], &words[2..]].concat());
    }
    // The plain form comes first, for its shorter help and for `-MT`.
    let matches = command()
        .try_get_matches_from(words)
        .or_else(|error| match error.use_stderr() {
            true => command()
                .mut_args(with_value)
                .mut_subcommand("merge", |merge| merge.mut_args(with_value))
                .try_get_matches_from(words),
            false => Err(error),
        });
    let matches = matches.map_err(Refusal::Clap)?;
    if let Some(cause) = foreign::refusal(&matches) {
        return Err(Refusal::Lacking(cause));
    }
    let mut cli = Cli::from_arg_matches(&matches).map_err(Refusal::Clap)?;
    let lists = matches
        .get_occurrences::<String>("pmc")
        .into_iter()
        .flatten();
    cli.run.counting.lists = lists.map(|words| words.cloned().collect()).collect();
    let is_given = |id: &&str| matches.value_source(id) == Some(ValueSource::CommandLine);
    cli.run.given = matches
        .ids()
        .map(clap::Id::as_str)
        .filter(is_given)
        .map(|id| id.replace('_', "-"))
        .collect();
    let is_off =
        |id: &&str| is_given(id) && matches!(matches.try_get_one::<bool>(id), Ok(Some(false)));
    cli.run.tracing.switched_off = matches
        .ids()
        .map(clap::Id::as_str)
        .filter(is_off)
        .map(str::to_owned)
        .collect();
    let files = if let Some(Subcommand::Merge(merge)) = &cli.subcommand {
        &merge.files
    } else {
        &cli.run.files
    };
    if files
        .output_format
        .iter()
        .any(|format| format.ours().is_none())
    {
        return Err(Refusal::Lacking(
            "-f otf2: rocprof-rs does not support OTF2; it writes csv, rocpd, pftrace and json"
                .to_owned(),
        ));
    }
    Ok(cli)
}
