//! Ways in which kernels escape the profiler or get false times. None may pass in silence.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;

use anyhow::{Context, Result};

use crate::rig::rocm10::Sdk;
use crate::rig::{Case, Run};
use crate::rocm10::{HSA, INLINE, INTERCEPTING, Program, Setup};
use crate::suite::tests;

tests! {
    on [Rocm10] {
        a_queue_that_is_not_followed_is_a_loss,
        a_queue_that_is_not_followed_is_a_loss_after_a_kill,
        a_table_longer_than_any_known_is_a_loss,
        auto_takes_the_sdk_for_a_table_longer_than_any_known,
        hooks_that_a_tool_removes_at_the_start_are_a_loss,
        hooks_that_are_removed_later_are_a_loss,
        times_that_cannot_be_true_are_a_loss,
        the_application_s_own_pm4_packets_are_a_loss,
    }
}

/// The exit status under `--strict`, in place of 0.
const DATA_WAS_LOST: i32 = 125;

/// Checks that run.json is not complete, and that a line of the summary has `cause` and the number
/// `count`.
fn assert_stated(case: &Case, said: &str, cause: &str, count: Option<usize>) -> Result<()> {
    let run = case
        .run_json()
        .with_context(|| format!("there is no run.json:\n{said}"))?;
    let has_count = |line: &str| {
        let mut words = line.split(|character: char| !character.is_alphanumeric());
        count.is_none_or(|count| words.any(|word| word == count.to_string()))
    };
    let is_named = said
        .lines()
        .any(|line| line.contains(cause) && has_count(line));
    assert!(
        run["complete"] == false && is_named,
        "expected {cause:?} {count:?}:\n{said}"
    );
    Ok(())
}

/// Checks that the program ends as it does alone, that the loss is stated, and that `--strict`
/// fails on it.
fn assert_loss(
    case: &Case,
    program: &Program<'_>,
    setup: Setup<'_>,
    cause: &str,
    count: Option<usize>,
) -> Result<()> {
    let printed = program.unprofiled()?.succeed()?.stdout;
    let ran = case.truth()?.kernels.len();
    let strict = program.profiling((setup.0, "--strict"))?.finish()?;
    assert_eq!(
        strict.status.code(),
        Some(DATA_WAS_LOST),
        "{setup:?}: {}",
        strict.stderr
    );
    let finished = program.profiling(setup)?.succeed()?;
    assert_eq!(
        (finished.stdout, case.truth()?.kernels.len()),
        (printed, ran),
        "{setup:?}"
    );
    assert_stated(case, &finished.stderr, cause, count).with_context(|| format!("{setup:?}"))
}

fn a_queue_that_is_not_followed_is_a_loss(case: &Case) -> Result<()> {
    let program =
        Program::app(case, "priorities.hip", &[])?.with("ROCM10_STAND_IN", "hidden-queues");
    [HSA, INLINE, INTERCEPTING]
        .into_iter()
        .try_for_each(|setup| assert_loss(case, &program, setup, "does not follow", None))
}

fn a_queue_that_is_not_followed_is_a_loss_after_a_kill(case: &Case) -> Result<()> {
    let program =
        Program::app(case, "ending.hip", &["kill"])?.with("ROCM10_STAND_IN", "hidden-queues");
    let finished = program.profiling(HSA)?.finish()?;
    assert_eq!(finished.status.signal(), Some(9), "{}", finished.stderr);
    assert_stated(case, &finished.stderr, "does not follow", None)
}

fn a_table_longer_than_any_known_is_a_loss(case: &Case) -> Result<()> {
    let program = Program::app(case, "priorities.hip", &[])?.with("ROCM10_STAND_IN", "long-table");
    assert_loss(case, &program, (None, "--hsa-trace"), "newer than", None)?;
    case.truth()?
        .check(&case.table("out/run_kernel_trace.csv")?, None);
    Ok(())
}

fn auto_takes_the_sdk_for_a_table_longer_than_any_known(case: &Case) -> Result<()> {
    for (table, backend) in [("", "hsa"), ("long-table", "sdk")] {
        let program = Program::app(case, "priorities.hip", &[])?.with("ROCM10_STAND_IN", table);
        let said = program
            .profiling((Some(Sdk::Intercepting), "--backend auto"))?
            .succeed()?
            .stderr;
        assert_eq!(
            case.run_json().with_context(|| said.clone())?["backend"],
            backend,
            "{said}"
        );
        assert_eq!(said.contains("newer than"), backend == "sdk", "{said}");
        case.truth()?
            .check(&case.table("out/run_kernel_trace.csv")?, None);
    }
    Ok(())
}

fn hooks_that_a_tool_removes_at_the_start_are_a_loss(case: &Case) -> Result<()> {
    let tool = case.app("restoring_plugin.c")?;
    let program = Program::app(case, "priorities.hip", &[])?.with("HSA_TOOLS_LIB", &tool);
    [HSA, INTERCEPTING]
        .into_iter()
        .try_for_each(|setup| assert_loss(case, &program, setup, "removed", None))
}

/// An SDK without intercept queues keeps the write indexes, so the application would not survive
/// this under one.
fn hooks_that_are_removed_later_are_a_loss(case: &Case) -> Result<()> {
    let program = Program::app(case, "priorities.hip", &["restore"])?;
    [HSA, INTERCEPTING]
        .into_iter()
        .try_for_each(|setup| assert_loss(case, &program, setup, "removed", None))
}

fn times_that_cannot_be_true_are_a_loss(case: &Case) -> Result<()> {
    // The program's kernels have 1 to 97 waves in turn, and the GPU spoils the times at each
    // multiple of 5. There are enough of them for signals to be used again, with their old times.
    let spoiled = 40 * (97 / 5);
    for fault in ["unwritten", "reversed", "future", "past"] {
        let program =
            Program::app(case, "threads.hip", &["1", "3880"])?.with("VIRTUAL_GPU_TIMES", fault);
        let finished = program
            .profiling((None, "--strict --hip-runtime-trace"))?
            .finish()?;
        assert_eq!(
            finished.status.code(),
            Some(DATA_WAS_LOST),
            "{fault}: {}",
            finished.stderr
        );
        assert_stated(case, &finished.stderr, "times", Some(spoiled)).context(fault)?;

        let truth = case.truth()?;
        let trace = case.table("out/run_kernel_trace.csv")?;
        let calls = case.table("out/run_hip_api_trace.csv")?;
        let launched: HashMap<u64, u64> = calls
            .numbers("Correlation_Id")
            .into_iter()
            .zip(calls.numbers("Start_Timestamp"))
            .collect();
        assert_eq!(
            (trace.rows.len(), truth.kernels.len()),
            (40 * 97, 40 * 97),
            "{fault}"
        );
        for (row, (ran, _, waves)) in trace.rows.iter().zip(&truth.kernels) {
            let [start, end] =
                ["Start_Timestamp", "End_Timestamp"].map(|column| row.number(column));
            let launch = launched[&row.number("Correlation_Id")];
            // The false times are 5 s off.
            assert!(
                [launch, start, end, ran.end + 4_000_000_000].is_sorted(),
                "{fault}: {row:?}"
            );
            assert!(
                waves % 5 == 0 || [start, end] == [ran.start, ran.end],
                "{fault}: {row:?}"
            );
        }
    }
    Ok(())
}

fn the_application_s_own_pm4_packets_are_a_loss(case: &Case) -> Result<()> {
    let program = Program::hsa(case, "own_pm4")?;
    for setup in [HSA, (None, "--pmc SQ_WAVES"), INTERCEPTING] {
        assert_loss(case, &program, setup, "PM4", Some(37))?;
        case.truth()?
            .check(&case.table("out/run_kernel_trace.csv")?, None);
    }
    Ok(())
}
