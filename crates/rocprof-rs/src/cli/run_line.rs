//! The parsed command line of a run, and how the keys of an input file's job combine with it.
//!
//! A flag on the command line wins over a key, a key over an environment variable, and a variable
//! over the default. Lists are replaced whole, but for presets, which add up.

use clap::{Arg, ArgMatches, FromArgMatches};

use super::error::ParseError;
use super::grammar;
use super::keys::Key;
use super::run::{RunFlags, switched_off, written_ids};
use crate::options::run::RunOptions;

const PRESET: &str = "preset";

pub struct RunLine {
    flags: RunFlags,
    /// The ids of the flags that were written out, in their order.
    written: Vec<String>,
    options: RunOptions,
}

impl RunLine {
    pub(super) fn new(mut flags: RunFlags, matches: &ArgMatches) -> Result<Self, ParseError> {
        flags.complete_from(matches);
        Ok(Self {
            options: flags.clone().into_options()?,
            written: written_ids(matches).map(str::to_owned).collect(),
            flags,
        })
    }

    /// The options without any input file.
    pub fn options(&self) -> &RunOptions {
        &self.options
    }

    /// The options of the job at `index`, which has these keys.
    pub fn options_of_job(&self, index: usize, keys: &[Key]) -> Result<RunOptions, ParseError> {
        let is_overridden = |key: &&Key| key.id != PRESET && self.written.contains(&key.id);
        let keys: Vec<&Key> = keys.iter().filter(|key| !is_overridden(key)).collect();
        if !keys.is_empty() {
            check_conflicts(keys.iter().map(|key| &key.id).chain(&self.written))?;
        }
        let mut flags = self.flags.clone();
        let line_presets = std::mem::take(&mut flags.counting.preset);
        for key in keys {
            flags.update_from_arg_matches(&key.matches)?;
            flags
                .tracing
                .switched_off
                .extend(switched_off(&key.matches));
        }
        // The command line's presets go with the first job, and with any that has presets too.
        if index == 0 || !flags.counting.preset.is_empty() {
            flags.counting.preset.extend(line_presets);
        }
        flags.into_options()
    }
}

/// Refuses the first of these flags that the grammar does not allow beside others of them.
fn check_conflicts<'a>(ids: impl Iterator<Item = &'a String>) -> Result<(), ParseError> {
    let mut grammar = grammar::with_switch_values(&[]);
    grammar.build();
    let flags: Vec<&Arg> = ids
        .filter_map(|id| grammar.get_arguments().find(|flag| flag.get_id() == id))
        .collect();
    let excludes = |one: &Arg, other: &Arg| grammar.get_arg_conflicts_with(one).contains(&other);
    for flag in &flags {
        let others = flags
            .iter()
            .filter(|other| excludes(flag, other) || excludes(other, flag));
        let others: Vec<String> = others.map(ToString::to_string).collect();
        if !others.is_empty() {
            return Err(ParseError::Conflict {
                flag: flag.to_string(),
                others,
            });
        }
    }
    Ok(())
}
