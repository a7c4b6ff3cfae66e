//! What limits a kernel, on counters from physical GPUs. Each folder's `expected.csv` has
//! rocprof-compute's figures, figures worked out apart from our code, and a model-labelled verdict.

use anyhow::Result;
use serde_json::{Value, json};

use crate::rig::{Case, Run, Table, assert_says, reference};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        each_figure_agrees_with_the_expected_one,
        each_sample_gets_its_verdict,
        the_screen_gives_each_verdict_its_evidence,
        a_diff_says_which_limit_moved,
    }
}

const FOLDERS: [&str; 7] = [
    "gemm-bf16-4096-mi325x",
    "gemm-fp8-mi325x",
    "mixbench-float-mi210",
    "vcopy-mi210",
    "vcopy-mi300x",
    "vcopy-mi350",
    "vmem-corrupt-mi210",
];

fn limits(case: &Case, folder: &str, dispatch: &str) -> Result<Value> {
    let path = reference(&format!("counted/{folder}"))?;
    let mut report = case.json_of(&format!("report --dispatch {dispatch}"), path)?;
    Ok(report["kernels"][0]["limits"].take())
}

/// Our value of one of the expected metrics, and of its peak where we give one.
fn ours(limits: &Value, metric: &str) -> (Option<f64>, Option<f64>) {
    let at = |pointer: &str| limits.pointer(pointer)?.as_f64();
    let figure = |name: &str| at(&format!("/figures/{name}"));
    let rate = |name: &str| Some(figure(name)? / figure("duration_ns")?);
    let level = |name: &str| {
        (
            figure(&format!("{name}/gb_per_s")),
            figure(&format!("{name}/peak_gb_per_s")),
        )
    };
    let value = match metric {
        "Theoretical LDS Bandwidth" => return level("lds"),
        "vL1D Cache BW" => return level("l1"),
        "L2 Cache BW" => return level("l2"),
        "L2-Fabric Read BW" => return level("memory_read"),
        "L2-Fabric Write BW" => return level("memory_written"),
        "VALU FLOPs" => rate("valu_flops"),
        "VALU IOPs" => rate("valu_integer_operations"),
        "MFMA FLOPs (BF16)" => rate("mfma_by_format/BF16"),
        "MFMA FLOPs (F16)" => rate("mfma_by_format/F16"),
        "SALU Utilization" => figure("salu_percent"),
        "VALU Utilization" => at("/percent/valu"),
        "MFMA Utilization" => at("/percent/mfma"),
        "VALU Active Threads" => figure("active_lanes"),
        "IPC" => figure("instructions_per_cycle"),
        "LDS Bank Conflicts/Access" => figure("lds_conflict_percent").map(|it| it / (100.0 - it)),
        "vL1D Cache Hit Rate" => figure("l1/hit_percent"),
        "L2 Cache Hit Rate" => figure("l2/hit_percent"),
        "L2-Fabric Read Latency" => figure("memory_latency_cycles"),
        "duration" => figure("duration_ns"),
        "apparent clock" => figure("apparent_clock_mhz"),
        "VALU operations" => figure("valu_flops"),
        "MFMA operations" => {
            let counted = limits["figures"]["mfma_by_format"].as_object();
            counted.map(|formats| formats.values().filter_map(Value::as_f64).sum())
        }
        "fabric read" | "array read" => at("/bytes_read"),
        "fabric written" => at("/bytes_written"),
        "fabric share of HBM peak" => at("/percent/memory"),
        "LDS busy" => at("/percent/lds"),
        "LDS conflict share" => figure("lds_conflict_percent"),
        "TA busy" => at("/percent/vector_memory"),
        "CU busy" => figure("compute_units_percent"),
        "waves per CU" => figure("waves_per_compute_unit"),
        "waiting share" => figure("waiting_percent"),
        unknown => panic!("no figure of ours is known for {unknown}"),
    };
    (value, None)
}

/// Within 1%, or within the rounding of the expected value's last digit.
fn agrees(ours: Option<f64>, expected: &str) -> bool {
    let decimals = expected
        .split_once('.')
        .map_or(0, |(_, digits)| digits.len().max(2));
    let rounding = 0.5 * 0.1f64.powi(decimals as i32);
    // A hit rate below 0 cannot be true, and is given as 0.
    let expected = expected.parse::<f64>().unwrap().max(0.0);
    ours.is_some_and(|ours| (ours - expected).abs() <= rounding.max(0.01 * expected))
}

fn each_figure_agrees_with_the_expected_one(case: &Case) -> Result<()> {
    let mut wrong = Vec::new();
    let mut compared = 0;
    for folder in FOLDERS {
        let expected = Table::read(&reference(&format!("counted/{folder}/expected.csv"))?)?;
        for rows in expected
            .rows
            .chunk_by(|one, next| one.text("dispatch") == next.text("dispatch"))
        {
            let dispatch = rows[0].text("dispatch");
            let limits = limits(case, folder, dispatch)?;
            for row in rows.iter().filter(|row| row.text("metric") != "verdict") {
                let [metric, value, peak] = ["metric", "value", "peak"].map(|name| row.text(name));
                // rocprof-compute 3.3.0 takes gfx950's reads for half their size. The program's
                // own array is the truth there.
                if (folder, metric) == ("vcopy-mi350", "L2-Fabric Read BW") {
                    continue;
                }
                let (our_value, our_peak) = ours(&limits, metric);
                let has_peak = row.text("unit") == "Gb/s" && !peak.is_empty();
                if !agrees(our_value, value) || has_peak && !agrees(our_peak, peak) {
                    wrong.push(format!("{folder} {dispatch} {metric}: {our_value:?} of {our_peak:?}, not {value} of {peak}"));
                }
                compared += 1;
            }
        }
    }
    assert!(
        wrong.is_empty() && compared > 380,
        "of {compared}:\n{}",
        wrong.join("\n")
    );
    Ok(())
}

fn each_sample_gets_its_verdict(case: &Case) -> Result<()> {
    for (folder, dispatch, verdict) in [
        ("mixbench-float-mi210", "0", json!(["memory"])),
        ("mixbench-float-mi210", "2", json!(["memory"])),
        ("mixbench-float-mi210", "117", json!(["valu", "memory"])),
        ("mixbench-float-mi210", "162", json!(["valu"])),
        ("mixbench-float-mi210", "163", json!(["valu"])),
        ("gemm-bf16-4096-mi325x", "36", json!(["mfma"])),
        ("gemm-bf16-4096-mi325x", "97", json!(["mfma", "small_grid"])),
        ("gemm-bf16-4096-mi325x", "174", json!(["too_short"])),
        ("gemm-fp8-mi325x", "18", json!(["lds"])),
        ("gemm-fp8-mi325x", "33", json!(["memory", "valu"])),
        ("vcopy-mi210", "1", json!(["too_short"])),
        ("vcopy-mi300x", "1", Value::Null),
        ("vcopy-mi350", "1", json!(["too_short"])),
        ("vmem-corrupt-mi210", "3", Value::Null),
    ] {
        assert_eq!(
            limits(case, folder, dispatch)?["limited_by"],
            verdict,
            "{folder} {dispatch}"
        );
    }
    let product = limits(case, "gemm-bf16-4096-mi325x", "97")?;
    assert_eq!(product["figures"]["mfma_operations"], 2.0 * 4096f64.powi(3));
    assert!(limits(case, "gemm-fp8-mi325x", "18")?["flops"].is_null());
    for folder in ["vcopy-mi300x", "vcopy-mi350"] {
        assert!(limits(case, folder, "1")?["percent"]["memory"].is_null());
    }
    Ok(())
}

fn the_screen_gives_each_verdict_its_evidence(case: &Case) -> Result<()> {
    for (folder, flags, phrases) in [
        (
            "gemm-fp8-mi325x",
            "",
            &[
                "limited by LDS bank conflicts",
                "84.0% of its LDS cycles",
                "uses no MFMA",
            ][..],
        ),
        (
            "gemm-fp8-mi325x",
            "--dispatch 18",
            &["in a format that was not counted"],
        ),
        (
            "gemm-bf16-4096-mi325x",
            "--dispatch 97",
            &[
                "1673 of 2100 MHz is 56.8%",
                "(256 on average)",
                "so the figures take 8",
            ],
        ),
        (
            "mixbench-float-mi210",
            "--dispatch 2",
            &["the measured VALU F32 roof of 21.0 TFLOP/s"],
        ),
        (
            "vcopy-mi300x",
            "--dispatch 1",
            &["no verdict; a call reads 8.40 MB"],
        ),
        (
            "vmem-corrupt-mi210",
            "--dispatch 3",
            &["cannot be true", "2.28 GB in 2.72 us"],
        ),
    ] {
        let mut report = case.offline(format!("report {flags}").trim());
        let screen = report
            .arg(reference(&format!("counted/{folder}"))?)
            .succeed()?
            .stdout;
        phrases
            .iter()
            .for_each(|phrase| assert_says(&screen, phrase));
    }
    Ok(())
}

/// mixbench's kernels do ever more arithmetic on the same bytes.
fn a_diff_says_which_limit_moved(case: &Case) -> Result<()> {
    let workload = reference("counted/mixbench-float-mi210")?;
    let text = std::fs::read_to_string(workload.join("pmc_perf.csv"))?;
    for (side, dispatch) in [("before", "2,"), ("after", "162,")] {
        let mut lines = text.lines();
        let [header, row] = [lines.next(), lines.find(|line| line.starts_with(dispatch))];
        std::fs::create_dir(case.path(side))?;
        std::fs::write(
            case.path(side).join("pmc_perf.csv"),
            [header.unwrap(), row.unwrap()].join("\n"),
        )?;
        std::fs::copy(
            workload.join("sysinfo.csv"),
            case.path(side).join("sysinfo.csv"),
        )?;
    }
    assert_says(
        &case.offline("diff before after").succeed()?.stdout,
        "was benchmark_func<float, 256, 8, 0>, limited by memory -> VALU, memory 88.4% -> 4.92%",
    );
    Ok(())
}
