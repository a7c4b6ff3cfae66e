//! `explain` runs a program twice where that is of use, and gives one report.

use std::fs;
use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use super::setup::{FIGURES, assert_within_a_percent, kernel};
use crate::rig::{Case, Run, assert_says};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        a_few_calls_of_the_long_kernels_are_counted_and_one_report_has_both_answers,
        kernels_that_ranges_rename_are_counted,
    }
    on [Rocm7] {
        report_and_merge_never_add_the_two_runs_up,
        filters_choose_among_the_kernels_and_calls,
        the_roofline_takes_turns_or_else_passes,
        each_run_reads_a_file_on_stdin_from_its_start,
        only_the_selected_regions_are_traced_and_counted,
    }
}

fn assert_limits_are_found(report: &Value) {
    let [hot, warm] = ["hot", "warm"].map(|name| &kernel(report, name)["limits"]);
    assert_eq!(hot["limited_by"], json!(["valu"]), "{hot:#}");
    assert_within_a_percent(&hot["percent"]["valu"], 90.0);
    assert_within_a_percent(&hot["percent"]["memory"], 5.0);
    assert_eq!(warm["limited_by"], json!(["memory"]), "{warm:#}");
    assert_within_a_percent(&warm["percent"]["memory"], 80.0);
}

fn a_few_calls_of_the_long_kernels_are_counted_and_one_report_has_both_answers(
    case: &Case,
) -> Result<()> {
    let finished = case
        .explain_solver("--format json --html page.html --strict")?
        .arg("40")
        .succeed()?;
    let said = &finished.stderr;
    let places = ["the program runs twice", "run 1\n", "run 2\n"].map(|text| said.find(text));
    assert!(places[0].is_some() && places.is_sorted(), "{said}");
    assert!(!said.contains("warning"), "{said}");
    assert_eq!((case.runs()?, case.truth()?.mistakes.len()), (2, 0));

    let report: Value = serde_json::from_str(&finished.stdout)?;
    assert_limits_are_found(&report);
    assert_eq!(kernel(&report, "hot")["calls"], 40);
    assert_eq!(report["gpus"][0]["loops"].as_array().map(Vec::len), Some(1));
    assert_eq!(case.counted_calls("tiny")?, 0);
    let counters = case.table("out/run_counted_counters.csv")?;
    let hot = counters.of_kernel("hot");
    assert!((2..=10).contains(&hot.len()), "{}", hot.len());
    assert!(hot.iter().all(|row| row.number("Dispatch_Id") > 1));
    for workgroups in [4096, 8192] {
        assert!(
            hot.iter()
                .any(|row| row.number("Grid_Size") == 256 * workgroups)
        );
    }
    assert!(!case.table("out/run_hip_api_trace.csv")?.rows.is_empty());
    assert_says(&fs::read_to_string(case.path("page.html"))?, "warm");
    Ok(())
}

fn kernels_that_ranges_rename_are_counted(case: &Case) -> Result<()> {
    let printed = case
        .explain_solver("--format json --kernel-rename")?
        .succeed()?
        .stdout;
    let report = serde_json::from_str(&printed)?;
    for name in ["odd", "even"] {
        assert_eq!(
            kernel(&report, name)["limits"]["limited_by"],
            json!(["valu"])
        );
    }
    Ok(())
}

fn report_and_merge_never_add_the_two_runs_up(case: &Case) -> Result<()> {
    let printed = case.explain_solver("")?.succeed()?.stdout;
    let report = printed.strip_prefix("run 1\nrun 2\n").unwrap();
    let again = case.offline("report out/run").succeed()?.stdout;
    assert_eq!(report.trim_start(), again.trim_start());
    for path in ["out", "out/run", "out/run.shards", "."] {
        let report = case.json_of("report", path)?;
        assert_limits_are_found(&report);
        assert_eq!(kernel(&report, "hot")["calls"], 20, "{path}");
    }
    let alone = case.json_of("report", "out/run_counted")?;
    assert_eq!(kernel(&alone, "hot")["calls"], 20);

    case.merge("out -d again -o all").succeed()?;
    let trace = case.table("again/all_kernel_trace.csv")?;
    assert_eq!(trace.of_kernel("hot").len(), 20);
    assert!(case.path("again/all_counted_counters.csv").exists());

    // Those counters are not of a later run that has the name.
    case.profile_with("mi300x", "", "solver.hip", &[&"5"])?;
    let later = case.json_of("report", "out")?;
    assert_eq!(kernel(&later, "hot")["calls"], 5);
    assert!(kernel(&later, "hot")["limits"]["percent"]["valu"].is_null());

    // Without its shards, a later run's files and the counted ones are two runs.
    case.profile_with("mi300x", "--keep-shards=no", "solver.hip", &[&"6"])?;
    assert_says(&case.refused_subcommand("report out")?, "out/run_counted");
    assert_eq!(
        kernel(&case.json_of("report", "out/run")?, "hot")["calls"],
        6
    );
    Ok(())
}

fn filters_choose_among_the_kernels_and_calls(case: &Case) -> Result<()> {
    let counted = |flags: &str| -> Result<Vec<usize>> {
        case.explain_solver(&format!("--strict {flags}"))?
            .succeed()?;
        let kernels = ["hot", "warm", "tiny"].into_iter();
        kernels.map(|name| case.counted_calls(name)).collect()
    };
    assert!(matches!(
        counted("--kernel-include-regex tin")?[..],
        [0, 0, 1..=5]
    ));
    assert!(matches!(
        counted("--kernel-exclude-regex hot")?[..],
        [0, 1..=5, 0]
    ));
    assert_eq!(counted("--kernel-iteration-range 1,20")?, [2, 2, 0]);
    assert_eq!(counted("--roctx-include even")?, [10, 0, 0]);

    let finished = case
        .explain_solver("--strict --kernel-include-regex none")?
        .finish()?;
    assert_eq!((finished.status.code(), case.runs()?), (Some(125), 1));
    assert_says(&finished.stderr, "leave no kernel to count");
    Ok(())
}

fn the_roofline_takes_turns_or_else_passes(case: &Case) -> Result<()> {
    for (flags, steps, runs, said) in [
        ("", "40", 2, "runs twice"),
        ("--replay-mode application", "1", 5, "runs 5 times"),
    ] {
        let flags = format!("--format json --strict --preset roofline {flags}");
        let finished = case.explain_solver(&flags)?.arg(steps).succeed()?;
        assert_says(&finished.stderr, said);
        assert_eq!(case.runs()?, runs);
        let report = serde_json::from_str(&finished.stdout)?;
        assert_limits_are_found(&report);
        // 64 lanes, and two operations in each multiply-add.
        assert_within_a_percent(&kernel(&report, "hot")["limits"]["flops"], 128e9);
    }
    Ok(())
}

fn each_run_reads_a_file_on_stdin_from_its_start(case: &Case) -> Result<()> {
    fs::write(case.path("steps"), "7\n")?;
    let mut command = case.explain("mi300x", FIGURES, "--strict")?;
    command
        .args(["sh", "-c", "read steps && $0 $steps"])
        .arg(case.app("solver.hip")?);
    let output = command
        .stdin(fs::File::open(case.path("steps"))?)
        .output()?;
    assert!(output.status.success(), "{output:?}");
    assert_eq!(case.runs()?, 2);

    let piped = command
        .finish_with(|launcher| Ok(launcher.stdin.as_ref().unwrap().write_all(b"7\n")?))?;
    assert_eq!(piped.status.code(), Some(1));
    assert_says(&piped.stderr, "a pipe can be read only once");
    Ok(())
}

/// solver.hip selects the steps after the tenth.
fn only_the_selected_regions_are_traced_and_counted(case: &Case) -> Result<()> {
    let mut command = case.explain_solver("--format json --strict --selected-regions")?;
    let report = serde_json::from_str(&command.succeed()?.stdout)?;
    assert_eq!(kernel(&report, "hot")["calls"], 10);
    assert_limits_are_found(&report);
    Ok(())
}
