//! Counting only some dispatches.

use std::ffi::OsStr;
use std::fs;

use anyhow::Result;

use crate::rig::{Case, assert_says};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        names_and_iterations_limit_counting_but_not_tracing,
        roctx_ranges_limit_counting,
        iterations_are_numbered_on_each_gpu,
        a_filter_that_chooses_nothing_is_stated_and_fails_strict,
        a_filter_that_serves_some_job_or_leaves_nothing_out_passes_strict,
        a_chosen_kernel_outside_the_top_ten_has_its_values_printed,
    }
}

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
    case.profile_with(
        "mi300x",
        &format!("--kernel-trace --pmc SQ_WAVES {flags}"),
        "rounds.hip",
        arguments,
    )?;
    assert_eq!(case.table("out/run_kernel_trace.csv")?.rows.len(), 12);
    let truth = case.truth()?.kernels;
    let starts = case
        .table("out/run_counters.csv")?
        .numbers("Start_Timestamp");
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
    assert_eq!(
        select(case, "--kernel-include-regex ^al", &[])?,
        [10, 20, 30, 40, 50, 60]
    );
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
        assert_eq!(
            select(case, "--roctx-include ^step", &[&library])?,
            [40, 41]
        );
        assert_eq!(
            select(case, "--roctx-include inner", &[&library])?,
            [30, 40]
        );
        assert_eq!(
            select(case, "--roctx-include warm", &[&library, &"lookup"])?,
            [30, 31]
        );
    }
    Ok(())
}

fn iterations_are_numbered_on_each_gpu(case: &Case) -> Result<()> {
    let flags = "--pmc SQ_WAVES --kernel-iteration-range 2 --strict";
    let finished = case.script("mi300x,mi300x", flags, "1 gpu=1 2 3 gpu=0 4 5 gpu=1 6")?;
    assert!(finished.status.success(), "{}", finished.stderr);
    assert_eq!(
        case.table("out/run_counters.csv")?.numbers("SQ_WAVES"),
        [3, 4]
    );
    Ok(())
}

fn a_filter_that_chooses_nothing_is_stated_and_fails_strict(case: &Case) -> Result<()> {
    for (name, content) in [
        ("names.txt", "pmc: SQ_WAVES\nkernel: work smooth\n"),
        ("range.txt", "pmc: SQ_WAVES\nrange: 5:9\n"),
        ("gpu.txt", "pmc: SQ_WAVES\ngpu: 1\n"),
        (
            "trace.yaml",
            "jobs:\n- kernel_trace: true\n  kernel_include_regex: work\n",
        ),
    ] {
        fs::write(case.path(name), content)?;
    }
    for (flags, loss) in [
        (
            "--pmc SQ_WAVES --kernel-include-regex gemm",
            "\"gemm\" matches no kernel",
        ),
        (
            "--pmc SQ_WAVES --kernel-exclude-regex wor",
            "no dispatch is left by --kernel-exclude-regex",
        ),
        (
            "--pmc SQ_WAVES --kernel-iteration-range 1,3-4",
            "3-4 matches no dispatch: the last iteration of any kernel on one GPU was 2",
        ),
        (
            "--pmc SQ_WAVES --roctx-include solve",
            "\"solve\" matches no ROCTx range",
        ),
        (
            "--pmc SQ_WAVES GRBM_COUNT:device=1",
            "no dispatch has a value of GRBM_COUNT",
        ),
        (
            "--kernel-iteration-range 1",
            "--kernel-iteration-range 1 had no effect",
        ),
        ("-i names.txt", "\"kernel: smooth\" matches no kernel"),
        ("-i range.txt", "\"range: 5:9\" matches no dispatch"),
        (
            "-i gpu.txt",
            "no kernel ran on a GPU that the counters were asked for on",
        ),
        (
            "-i trace.yaml",
            "--kernel-include-regex \"work\" had no effect",
        ),
    ] {
        let finished = case.script(
            "mi300x,mi300x",
            &format!("--strict {flags}"),
            "push=setup 1 2 pop",
        )?;
        assert_says(&finished.stderr, loss);
        let run = case.run_json()?;
        assert!(
            !finished.status.success() && run["complete"] == false,
            "{flags}"
        );
        assert_eq!(
            run["losses"].as_array().unwrap().len(),
            1,
            "{}",
            run["losses"]
        );
    }
    Ok(())
}

fn a_filter_that_serves_some_job_or_leaves_nothing_out_passes_strict(case: &Case) -> Result<()> {
    fs::write(
        case.path("in.yaml"),
        "jobs:\n- kernel_trace: true\n- pmc: [SQ_WAVES]\n",
    )?;
    let flags = "--strict -i in.yaml --kernel-include-regex work --kernel-exclude-regex gemm";
    let finished = case.script("mi300x", flags, "1 2")?;
    assert!(finished.status.success(), "{}", finished.stderr);
    assert_says(
        &finished.stderr,
        "\"gemm\" matches no kernel that was recorded, so it left none out",
    );
    Ok(())
}

fn a_chosen_kernel_outside_the_top_ten_has_its_values_printed(case: &Case) -> Result<()> {
    let said = case
        .script(
            "mi300x",
            "--pmc SQ_WAVES --kernel-include-regex work",
            "others 77",
        )?
        .stderr;
    let lines = Vec::from_iter(
        said.lines()
            .map(|line| Vec::from_iter(line.split_whitespace())),
    );
    assert!(
        lines
            .iter()
            .any(|line| line.starts_with(&["13"]) && line.ends_with(&["work"])),
        "{said}"
    );
    assert!(
        lines.contains(&vec!["Counter", "Coverage", "#13", "Unit"]),
        "{said}"
    );
    assert!(
        lines.contains(&vec!["SQ_WAVES", "7.7%", "77", "waves"]),
        "{said}"
    );
    Ok(())
}
