//! The soak: generated programs, run plain and profiled with random flags. A few seeds are ordinary
//! tests.

mod counters;
mod flags;
mod generator;
mod history;
mod kit;
mod program;
mod rows;
mod traces;
mod trial;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use kit::Kit;
use trial::{Outcome, Trial};
use xtask::soak::Options;

use crate::rig::{Case, Stack, Table};
use crate::suite::tests;

tests! {
    on [Rocm7, Rocm63, Sdk] {
        generated_programs_agree_with_the_log,
    }
}

/// Each failure keeps its files, so a soak stops after this many.
const MOST_FAILURES: usize = 20;

/// The seeds that are tests, each with the pieces of its script or flags that it was chosen for.
const SEEDS: &[(u64, &[&str])] = &[
    // Batches of over 256 packets cross the ring's end, traced and counted.
    (320, &["size=1024", "packets=1021", "json"]),
    (1769, &["size=1024", "packets=700", "--pmc SQ_WAVES"]),
    // Graphs are destroyed just after the wait.
    (
        375,
        &["rounds=173 nodes=1 chains=0", "--pmc-interval", "how=_exit"],
    ),
    (
        1058,
        &["rounds=189 nodes=1 chains=0", "--strict", "how=abort"],
    ),
    // Several processes.
    (
        1781,
        &["how=exec", "--selected-regions", "--kernel-include-regex"],
    ),
    (2583, &["worker", "--hip-trace"]),
];

fn generated_programs_agree_with_the_log(case: &Case) -> Result<()> {
    let kit = Kit::new(case.stack)?;
    for (seed, pieces) in SEEDS {
        let trial = Trial::new(&kit, *seed);
        let text = trial.script() + &trial.flags();
        for piece in *pieces {
            assert!(
                text.contains(piece),
                "seed {seed} no longer has {piece:?}; choose another"
            );
        }
        match trial.run()? {
            Outcome::Passed { dispatches } => assert!(dispatches > 0),
            Outcome::FailedUnprofiled(report) => bail!("seed {seed} failed unprofiled: {report}"),
            Outcome::Failed(report) => bail!("seed {seed} failed: {report}"),
        }
    }
    Ok(())
}

/// `cargo xtask soak`.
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

/// A CSV file of the run. One that would have no rows need not be there.
fn table_or_empty(case: &Case, kind: &str) -> Result<Table> {
    let name = format!("out/run_{kind}.csv");
    if case.path(&name).exists() {
        case.table(&name)
    } else {
        Ok(Table::default())
    }
}
