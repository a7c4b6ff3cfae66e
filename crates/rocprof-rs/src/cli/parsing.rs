//! From words to flags, with what rocprofv3's parser allows beyond clap's.

use std::ffi::OsString;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command, CommandFactory, FromArgMatches};

use super::{Cli, foreign};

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
                let lines =
                    text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
                lines.map(str::trim).collect::<Vec<_>>().join(" ")
            }
        }
    }
}

fn command() -> Command {
    Cli::command().args(foreign::arguments())
}

/// Those of a run, without their dashes.
pub fn flag_names() -> Vec<String> {
    command().get_arguments().filter_map(|flag| Some(flag.get_long()?.to_owned())).collect()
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
    // The plain form comes first, for its shorter help and for `-MT`.
    let matches = command().try_get_matches_from(words).or_else(|error| match error.use_stderr() {
        true => command().mut_args(with_value).try_get_matches_from(words),
        false => Err(error),
    });
    let matches = matches.map_err(Refusal::Clap)?;
    if let Some(cause) = foreign::refusal(&matches) {
        return Err(Refusal::Lacking(cause));
    }
    let mut cli = Cli::from_arg_matches(&matches).map_err(Refusal::Clap)?;
    let lists = matches.get_occurrences::<String>("pmc").into_iter().flatten();
    cli.run.counting.lists = lists.map(|words| words.cloned().collect()).collect();
    Ok(cli)
}
