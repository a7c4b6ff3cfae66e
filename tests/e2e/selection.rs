//! Counting only some dispatches.

use std::ffi::OsStr;

use anyhow::Result;

use crate::rig::Case;

pub const TESTS: &[crate::Test] =
    crate::tests![names_and_iterations_limit_counting_but_not_tracing, roctx_ranges_limit_counting];

/// The workgroups along x of each counted dispatch of rounds.hip, which tell its kernel and round.
pub fn counted(case: &Case, file: &str) -> Result<Vec<u64>> {
    let table = case.table(file)?;
    let each = table.rows.iter().map(|row| {
        assert_eq!(
            row.number("SQ_WAVES"),
            row.number("Grid_Size") / 64,
            "another dispatch was counted with it"
        );
        row.number("SQ_WAVES") / 1_000_000
    });
    Ok(each.collect())
}

fn select(case: &Case, flags: &str, arguments: &[&dyn AsRef<OsStr>]) -> Result<Vec<u64>> {
    case.count(
        "mi300x",
        &format!("--kernel-trace --pmc SQ_WAVES {flags}"),
        "rounds.hip",
        arguments,
    )?;
    assert_eq!(case.table("out/run_kernel_trace.csv")?.rows.len(), 12);
    let (truth, starts) =
        (case.truth()?.kernels, case.table("out/run_counters.csv")?.numbers("Start_Timestamp"));
    for (one, ..) in truth.iter().filter(|(ran, ..)| starts.contains(&ran.start)) {
        assert!(
            truth.iter().all(|(other, ..)| other == one
                || other.end <= one.start
                || one.end <= other.start),
            "{flags}"
        );
    }
    counted(case, "out/run_counters.csv")
}

fn names_and_iterations_limit_counting_but_not_tracing(case: &Case) -> Result<()> {
    assert_eq!(select(case, "--kernel-include-regex ^al", &[])?, [10, 20, 30, 40, 50, 60]);
    assert_eq!(
        select(
            case,
            "--kernel-include-regex a$ --kernel-exclude-regex ph --kernel-iteration-range [1-2],5",
            &[]
        )?,
        [11, 21, 51]
    );
    assert_eq!(select(case, "--kernel-iteration-range 1", &[])?, [10, 11]);
    if case.stack.backend() == "hsa" {
        let truth = case.truth()?.kernels;
        assert!(
            truth.windows(2).any(|pair| pair[1].0.start < pair[0].0.end),
            "the others never overlapped"
        );
    }
    Ok(())
}

fn roctx_ranges_limit_counting(case: &Case) -> Result<()> {
    for library in case.roctx_libraries()? {
        assert_eq!(select(case, "--roctx-include ^step", &[&library])?, [40, 41]);
        assert_eq!(select(case, "--roctx-include inner", &[&library])?, [30, 40]);
        if library.ends_with("librocprofiler-sdk-roctx.so") {
            assert_eq!(select(case, "--roctx-include warm", &[&library, &"lookup"])?, [30, 31]);
        }
    }
    Ok(())
}
