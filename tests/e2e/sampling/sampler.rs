//! Running `--cpu-sample` on small programs, and reading its folded stacks.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use crate::rig::{Case, Run, needs_perf_events};

/// A file of folded stacks: each stack with its weight.
pub struct Folded(pub Vec<(String, f64)>);

impl Folded {
    pub fn read(case: &Case, kind: &str) -> Result<Self> {
        let line = |line: &str| {
            line.rsplit_once(' ').and_then(|(stack, weight)| {
                Some((stack.to_owned(), weight.parse::<u64>().ok()? as f64))
            })
        };
        let text = fs::read_to_string(case.path(&format!("out/run_{kind}.folded")))?;
        Ok(Self(
            text.lines()
                .map(line)
                .collect::<Option<_>>()
                .context("a line has no weight")?,
        ))
    }

    /// The total weight of the stacks that have these pieces in this order.
    pub fn weight(&self, pieces: &[&str]) -> f64 {
        let has = |stack: &str| {
            pieces
                .iter()
                .try_fold(stack, |rest, piece| Some(rest.split_once(piece)?.1))
                .is_some()
        };
        self.0
            .iter()
            .filter(|(stack, _)| has(stack))
            .map(|(_, weight)| weight)
            .sum()
    }
}

/// Builds a program or library without frame pointers, in the working folder.
pub fn build(case: &Case, source: &str) -> Result<()> {
    needs_perf_events()?;
    let name = source.split('.').next().unwrap();
    let source = crate::rig::source(source);
    let mut cc = Command::new("cc");
    cc.args("-O2 -g -fomit-frame-pointer -fPIC -pthread".split(' '))
        .args(name.ends_with("plugin").then_some("-shared"));
    cc.arg(source)
        .args(["-ldl", "-o"])
        .arg(case.path(name))
        .succeed()
        .map(drop)
}

/// `rocprof-rs --cpu-sample` on a machine with no ROCm and no GPU.
pub fn sampler(case: &Case, words: &str) -> Command {
    let mut command = case.offline(&format!("--cpu-sample -d out -o run {words}"));
    command.env("PATH", "/usr/bin:/bin");
    command
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, what: &str) {
    assert!(
        (found - expected).abs() <= 0.1 * expected,
        "{what}: {found} in place of {expected}"
    );
}
