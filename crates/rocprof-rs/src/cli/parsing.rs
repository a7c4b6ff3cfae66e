//! From the words of the command line to options.

use std::ffi::OsString;

use clap::{ArgMatches, FromArgMatches};

use super::error::ParseError;
use super::grammar::{self, Cli, DEFAULT_VARIABLES, DefaultVariable};
use super::run_line::RunLine;
use super::{explain, unsupported};
use crate::options::subcommands::Subcommand;

/// What a command line asks for.
pub enum Invocation {
    Profile(Box<RunLine>),
    Subcommand(Box<Subcommand>),
}

/// Parses `words`, of which the first is the program's name.
pub fn parse(words: Vec<OsString>) -> Result<Invocation, ParseError> {
    parse_with(words, &DEFAULT_VARIABLES)
}

pub(super) fn parse_with(
    mut words: Vec<OsString>,
    variables: &[DefaultVariable],
) -> Result<Invocation, ParseError> {
    if let Some(word) = words.get_mut(1).filter(|word| *word == "--doctor") {
        *word = "doctor".into();
    }
    let matches = match_grammar(&words, variables)?;
    unsupported::check(
        matches
            .subcommand_matches(explain::NAME)
            .unwrap_or(&matches),
    )?;
    let Cli {
        subcommand, run, ..
    } = Cli::from_arg_matches(&matches)?;
    Ok(match subcommand.zip(matches.subcommand()) {
        Some((flags, (_, own))) => Invocation::Subcommand(Box::new(flags.into_options(own)?)),
        None => Invocation::Profile(Box::new(RunLine::new(run, &matches)?)),
    })
}

/// No one grammar of clap's takes both `-MT` or `merge --stats DIR`, where a switch must not take
/// a value, and `--stats no`, where it must. So words that the plain grammar refuses are read by
/// rocprofv3's.
fn match_grammar(
    words: &[OsString],
    variables: &[DefaultVariable],
) -> clap::error::Result<ArgMatches> {
    match grammar::plain(variables).try_get_matches_from(words) {
        Err(error) if error.use_stderr() => {
            grammar::with_switch_values(variables).try_get_matches_from(words)
        }
        matches_or_help => matches_or_help,
    }
}

/// The run that a line of words without quotes asks for, whatever the environment holds.
#[cfg(test)]
pub fn run_line_of(line: &str) -> RunLine {
    let words = ["rocprof-rs"].into_iter().chain(line.split_whitespace());
    match parse_with(words.map(OsString::from).collect(), &[]) {
        Ok(Invocation::Profile(run_line)) => *run_line,
        Ok(Invocation::Subcommand(_)) => panic!("{line} names a subcommand"),
        Err(error) => panic!("{line}: {error}"),
    }
}
