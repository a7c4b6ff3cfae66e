//! Turning a job's groups of counters into runs of the application.

use std::collections::BTreeSet;

use launch::Target;

use super::columns::Kind;
use super::packing::Packed;
use crate::cli::ReplayMode;
use crate::input::Job;

/// One job's counters, and how they are collected.
#[derive(Default)]
pub struct Schedule {
    pub kinds: Vec<Packed>,
    pub takes_turns: bool,
}

impl Schedule {
    /// The kinds that the user will have meant: this machine's, else the usual ones, else all.
    pub fn likely(&self) -> Vec<&Packed> {
        let tests: [fn(&Kind) -> bool; 3] = [
            |kind| !kind.local.is_empty(),
            |kind| counters::ARCHITECTURES.contains(&kind.arch.as_str()),
            |_| true,
        ];
        let mut candidates = tests.iter().map(|test| {
            self.kinds
                .iter()
                .filter(|packed| test(&packed.kind))
                .collect::<Vec<_>>()
        });
        candidates
            .find(|kinds| !kinds.is_empty())
            .unwrap_or_default()
    }

    pub fn counters(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let mut kinds = self.likely();
        kinds.sort_by_key(|packed| std::cmp::Reverse(packed.kind.columns.len()));
        kinds
            .iter()
            .flat_map(|packed| &packed.kind.columns)
            .map(|column| column.name.clone())
            .filter(|name| seen.insert(name.clone()))
            .collect()
    }

    /// The error says what the flags must allow.
    pub fn check(&self, job: &Job) -> Result<(), String> {
        let likely: Vec<&Packed> = self
            .likely()
            .into_iter()
            .filter(|packed| !packed.groups.is_empty())
            .collect();
        if job.flags.counting.pmc_interval.is_some() && likely.is_empty() {
            return Err("--pmc-interval needs counters; add --pmc or --preset".to_owned());
        }
        let refusal = |packed: &&Packed| {
            let (arch, count) = (&packed.kind.arch, packed.groups.len());
            match packed.split_metric() {
                _ if count > 1 && job.flags.counting.pmc_interval.is_some() => Some(format!(
                    "these counters need {count} passes on {arch}{}, and --pmc-interval reads one. Ask for fewer, or repeat --pmc to run the application again",
                    packed.limits()
                )),
                Some(name) if self.takes_turns => Some(format!(
                    "{name} needs more than one pass on {arch}, so it cannot take turns; use --replay-mode application"
                )),
                _ if count == 1
                    || self.takes_turns
                    || job.flags.counting.replay_mode == Some(ReplayMode::Application) =>
                {
                    None
                }
                _ => Some(format!(
                    "these counters need {count} passes on {arch}{}. Add --replay-mode application to run the application {count} times, \
                     or --multiplex to have them take turns in one run",
                    packed.limits()
                )),
            }
        };
        let refusals: Vec<String> = likely.iter().filter_map(refusal).collect();
        // Without a GPU here, it is enough that some architecture can.
        let is_fatal = likely.iter().any(|packed| !packed.kind.local.is_empty())
            || refusals.len() == likely.len();
        refusals
            .into_iter()
            .next()
            .filter(|_| is_fatal)
            .map_or(Ok(()), Err)
    }

    /// The targets of each run of the application.
    pub fn passes(&self, job: &Job) -> Vec<Vec<Target>> {
        if self.takes_turns {
            return vec![
                self.kinds
                    .iter()
                    .filter(|packed| packed.split_metric().is_none())
                    .map(|packed| packed.target(&packed.groups))
                    .collect(),
            ];
        }
        let most = self
            .likely()
            .iter()
            .map(|packed| packed.groups.len())
            .max()
            .filter(|_| job.flags.counting.replay_mode.is_some());
        let count = most.unwrap_or(1).max(1);
        let kinds = || {
            self.kinds
                .iter()
                .filter(|packed| packed.groups.len() <= count)
        };
        (0..count)
            .map(|pass| {
                kinds()
                    .map(|packed| packed.target(packed.groups.get(pass..=pass).unwrap_or_default()))
                    .collect()
            })
            .collect()
    }
}
