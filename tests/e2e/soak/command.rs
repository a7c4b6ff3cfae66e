//! `cargo xtask soak`: trying seed after seed.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use xtask::soak::Options;

use super::kit::Kit;
use super::trial::{Outcome, Trial};
use crate::rig::Stack;

/// Each failure keeps its files, so a soak stops after this many.
const MOST_FAILURES: usize = 20;

pub fn main(options: &Options) -> ExitCode {
    match soak(options) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("The soak cannot run: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Returns whether programs were checked and none failed when profiled.
fn soak(options: &Options) -> Result<bool> {
    let stack = Stack::WITH_ROCM
        .into_iter()
        .find(|stack| stack.name() == options.stack);
    let kit = Kit::new(stack.with_context(|| {
        let names = Stack::WITH_ROCM.map(Stack::name).join(", ");
        format!("there is no stack {}; choose one of {names}", options.stack)
    })?)?;
    let first = u64::from(
        options
            .seed
            .unwrap_or_else(|| fastrand::u32(..1_000_000_000)),
    );
    let deadline = Instant::now() + Duration::from_secs(60 * u64::from(options.minutes));
    let seeds = (0..).map_while(|index| match options.repeat {
        Some(times) => (index < u64::from(times)).then_some(first),
        None => (index == 0 || Instant::now() < deadline).then_some(first + index),
    });

    let mut passed = 0;
    let mut checked = 0;
    let mut failed = Vec::new();
    let mut failed_unprofiled = Vec::new();
    for seed in seeds {
        let began = Instant::now();
        match Trial::new(&kit, seed).run()? {
            Outcome::Passed { dispatches } => {
                println!(
                    "seed {seed} passed: {dispatches} dispatches, {:.1?}",
                    began.elapsed()
                );
                (passed, checked) = (passed + 1, checked + dispatches);
            }
            Outcome::FailedUnprofiled(report) => {
                println!("seed {seed} failed unprofiled: {report}");
                failed_unprofiled.push(seed);
            }
            Outcome::Failed(report) => {
                println!("seed {seed} FAILED: {report}");
                failed.push(seed);
            }
        }
        if failed.len().max(failed_unprofiled.len()) == MOST_FAILURES {
            println!("The soak stops after {MOST_FAILURES} failures.");
            break;
        }
    }

    println!(
        "\nOn {}, {passed} programs with {checked} dispatches passed.",
        options.stack
    );
    for (seeds, what) in [
        (&failed, "failed"),
        (&failed_unprofiled, "failed unprofiled"),
    ] {
        let list = if seeds.is_empty() {
            String::new()
        } else {
            format!(", seeds {seeds:?}")
        };
        println!("Programs that {what}: {}{list}", seeds.len());
    }
    Ok(passed > 0 && failed.is_empty() && failed_unprofiled.len() < MOST_FAILURES)
}
