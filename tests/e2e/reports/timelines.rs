//! Where the time went: on traces from physical GPUs, whose figures were worked out apart from our
//! code, and on runs of the virtual GPU whose programs say what they do.

use anyhow::Result;
use serde_json::Value;

use crate::rig::{Case, Run, assert_says, reference};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        start_up_is_told_from_the_host_s_work,
        three_phases_are_three_loops,
        a_counted_run_has_loops_and_no_gaps,
        the_call_that_covers_start_up_is_named,
        a_few_counters_say_what_they_rule_out,
        each_report_ends_with_a_command_that_is_understood,
    }
    on [Rocm7, Sdk] {
        gaps_are_judged_between_pauses,
        ranges_select_what_they_launched,
    }
}

fn real_run(case: &Case, name: &str) -> Result<Value> {
    case.json_of("report", reference(&format!("real-gpus/{name}"))?)
}

#[track_caller]
fn assert_milliseconds(nanoseconds: &Value, expected: f64) {
    let found = nanoseconds.as_f64().unwrap() / 1e6;
    assert!(
        (found - expected).abs() <= 0.01 * expected,
        "{found} ms, not {expected}"
    );
}

fn kinds(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| finding["kind"].as_str().unwrap())
        .collect()
}

fn start_up_is_told_from_the_host_s_work(case: &Case) -> Result<()> {
    let report = real_run(case, "flydsl-gfx950-flash")?;
    let gpu = &report["gpus"][0];
    for (key, expected) in [
        ("elapsed_ns", 2036.0),
        ("busy_ns", 1.996),
        ("startup_ns", 1334.2),
    ] {
        assert_milliseconds(&gpu[key], expected);
    }
    assert_eq!(gpu["gaps"]["startup"]["gaps"], 14);
    assert_eq!(
        gpu["gaps"]["longest"][0]["before"],
        "flash_attn_func_kernel_0"
    );
    assert_milliseconds(&gpu["loops"][0]["step_idle_ns"], 0.00476);
    assert_eq!(report["families"][0]["family"], "attention");
    assert_eq!(kinds(&report), ["startup", "host_work", "scratch"]);
    assert_says(report["verdict"].as_str().unwrap(), "Start-up takes 65.5%");
    Ok(())
}

fn assert_loops(gpu: &Value, steps: u64, milliseconds: &[f64]) {
    let loops = gpu["loops"].as_array().unwrap();
    assert_eq!(loops.len(), milliseconds.len());
    for (found, expected) in loops.iter().zip(milliseconds) {
        assert_eq!([&found["steps"], &found["kernels_per_step"]], [steps, 1]);
        assert_milliseconds(&found["step_ns"], *expected);
    }
}

fn three_phases_are_three_loops(case: &Case) -> Result<()> {
    let report = real_run(case, "csc-training")?;
    assert_loops(&report["gpus"][0], 20, &[59.24, 130.88, 91.91]);
    assert_milliseconds(&report["gpus"][0]["idle_after_startup_ns"], 0.155 * 6665.1);
    assert_eq!(
        kinds(&report),
        ["scratch", "scratch", "scratch", "host_work"]
    );
    assert_says(report["verdict"].as_str().unwrap(), "Kernels take 84.5%");
    Ok(())
}

fn a_counted_run_has_loops_and_no_gaps(case: &Case) -> Result<()> {
    let report = real_run(case, "hipkittens-gfx950")?;
    assert_loops(&report["gpus"][0], 40, &[35.16, 36.86]);
    assert!(report["gpus"][0]["startup_ns"].is_null() && kinds(&report).is_empty());
    assert_eq!(report["counter_units"].as_object().unwrap().len(), 1);
    Ok(())
}

fn the_call_that_covers_start_up_is_named(case: &Case) -> Result<()> {
    let report = real_run(case, "pawsey-trace")?;
    let gpu = &report["gpus"][0];
    for (key, expected) in [
        ("elapsed_ns", 430.4),
        ("busy_ns", 4.51),
        ("exposed_copies_ns", 0.222),
    ] {
        assert_milliseconds(&gpu[key], expected);
    }
    assert_eq!(kinds(&report)[0], "startup");
    assert_says(
        report["findings"][0]["evidence"].as_str().unwrap(),
        "243 ms in hipEventRecord",
    );
    Ok(())
}

fn a_few_counters_say_what_they_rule_out(case: &Case) -> Result<()> {
    let report = real_run(case, "pawsey-pmc")?;
    for phrase in [
        "VALU (18.2%",
        "L2 misses (99.7% hit)",
        "divergence (64 of 64",
    ] {
        assert_says(report["verdict"].as_str().unwrap(), phrase);
    }
    assert_says(report["next_command"].as_str().unwrap(), "--preset limits");
    Ok(())
}

fn each_report_ends_with_a_command_that_is_understood(case: &Case) -> Result<()> {
    for run in [
        "real-gpus/flydsl-gfx950-flash",
        "counted/gemm-bf16-4096-mi325x",
        "counted/mixbench-float-mi210",
    ] {
        let screen = case
            .offline("report")
            .arg(reference(run)?)
            .succeed()?
            .stdout;
        let words = shlex::split(screen.lines().last().unwrap()).unwrap();
        assert_eq!(words[..2], ["rocprof-rs", "report"]);
        let closer = case.offline("report").args(&words[2..]).succeed()?.stdout;
        assert_says(
            closer.lines().nth(1).unwrap(),
            &format!("Only {}", words[3]),
        );
    }
    Ok(())
}

fn milliseconds(report: &Value, key: &str) -> f64 {
    report["gpus"][0][key].as_f64().unwrap() / 1e6
}

/// The program sleeps for 50 ms inside each of two recorded regions, and for a second between them.
fn gaps_are_judged_between_pauses(case: &Case) -> Result<()> {
    for flags in [
        "--selected-regions",
        "--selected-regions --marker-trace --kernel-trace",
    ] {
        let app = case.app("regions_marked.hip")?;
        case.profiling("mi300x", flags, &app, &[])?.succeed()?;
        let report = case.json_of("report", "out")?;
        assert_eq!(report["dispatches"], 4);
        let idle = milliseconds(&report, "idle_ns");
        assert!((100.0..1000.0).contains(&idle), "{idle} ms with {flags}");
    }
    Ok(())
}

fn ranges_select_what_they_launched(case: &Case) -> Result<()> {
    let app = case.app("regions_marked.hip")?;
    for flags in ["--kernel-trace --marker-trace", "--runtime-trace"] {
        case.profiling("mi300x", flags, &app, &[&"unpaused"])?
            .succeed()?;
        for path in ["out", "out/run_kernel_trace.csv"] {
            let dispatches = |flags: &str| {
                Ok::<_, anyhow::Error>(
                    case.json_of(&format!("report {flags}"), path)?["dispatches"].clone(),
                )
            };
            assert_eq!(dispatches("--kernel work")?, 6);
            assert_eq!(dispatches("--range region")?, 4);
            assert_eq!(dispatches("--range region#1")?, 2);
            assert_eq!(dispatches("--dispatch 1,6")?, 2);
            let idle = milliseconds(&case.json_of("report --range region", path)?, "idle_ns");
            assert!((100.0..1000.0).contains(&idle), "{idle} ms with {flags}");
        }
    }
    assert_says(
        &case.refused_subcommand("report out --rank 3")?,
        "there is no rank 3",
    );
    assert_says(
        &case.refused_subcommand("diff out out --range epoch")?,
        "no range is called epoch; the run has region",
    );
    Ok(())
}
