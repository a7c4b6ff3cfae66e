//! `rocprof-rs report` on the files of other tools, on our JSON, and on folders of several runs.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use serde_json::Value;

use crate::rig::{Case, Run, Table, assert_says, reference};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        a_workload_has_the_figures_of_its_own_rows,
        rocprofv3_s_json_agrees_with_its_csv_files,
        each_name_for_a_folder_s_runs_can_be_read,
    }
    on [Rocm7] {
        our_json_agrees_with_the_shards,
        a_recording_is_not_added_to_another_tool_s_run,
        a_kill_is_stated_however_the_run_is_read,
    }
}

fn a_workload_has_the_figures_of_its_own_rows(case: &Case) -> Result<()> {
    for workload in ["gemm-fp8-mi325x", "vcopy-mi210", "vcopy-mi350"] {
        let folder = reference(&format!("counted/{workload}"))?;
        let rows = Table::read(&folder.join("pmc_perf.csv"))?.rows;
        let report = case.json_of("report", &folder)?;
        assert_eq!(report["dispatches"], rows.len());
        let times = rows
            .iter()
            .map(|row| row.real("End_Timestamp") - row.real("Start_Timestamp"));
        let missed = report["kernel_time_ns"].as_f64().unwrap() - times.sum::<f64>();
        assert!(missed.abs() <= rows.len() as f64, "{workload}");
        let longest = &report["kernels"][0];
        let is_its = |row: &&crate::rig::Row| {
            row.text("Kernel_Name")
                .starts_with(longest["name"].as_str().unwrap())
        };
        let waves = Vec::from_iter(rows.iter().filter(is_its).map(|row| row.real("SQ_WAVES")));
        let counters = longest["counters"].as_object().unwrap();
        assert_eq!(
            counters["SQ_WAVES"],
            waves.iter().sum::<f64>() / waves.len() as f64
        );
        let blocks = ["SQ", "TC", "TA_", "TD_", "SPI_", "CP", "GRBM_"];
        for name in counters.keys() {
            let is_counter = blocks.iter().any(|block| name.starts_with(block));
            assert!(
                is_counter && !name.contains('[') && !name.contains("ACCUM_PREV"),
                "{name}"
            );
        }
    }
    Ok(())
}

fn assert_agree(one: &Value, other: &Value, keys: &[&str]) {
    let of_all = [
        "/dispatches",
        "/kernel_time_ns",
        "/kernels/0/name",
        "/kernels/0/histogram",
    ];
    for key in of_all.iter().chain(keys) {
        assert!(
            one.pointer(key).is_some_and(|value| !value.is_null()),
            "{key}"
        );
        assert_eq!(one.pointer(key), other.pointer(key), "{key}");
    }
}

fn rocprofv3_s_json_agrees_with_its_csv_files(case: &Case) -> Result<()> {
    for (run, key) in [("pmc", "/kernels/0/counters"), ("trace", "/copies/1/calls")] {
        let json = reference(&format!("rocprofv3/{run}/{run}_results.json"))?;
        let csv = case.json_of("report", reference(&format!("rocprofv3/{run}"))?)?;
        let keys = [
            key,
            "/kernels/0/vgprs",
            "/kernels/0/occupancy",
            "/gpus/0/busy_ns",
        ];
        assert_agree(&csv, &case.json_of("report", json)?, &keys);
    }
    Ok(())
}

fn each_name_for_a_folder_s_runs_can_be_read(case: &Case) -> Result<()> {
    for (folder, runs) in [("counted", 7), ("real-gpus", 6), ("rocprofv3", 3)] {
        let refusal = case.offline("report").arg(reference(folder)?).finish()?;
        assert_eq!(refusal.status.code(), Some(2));
        let (_, names) = refusal.stderr.trim().split_once("such as ").unwrap();
        let names = BTreeSet::from_iter(names.split(" or "));
        assert!(names.len() >= runs, "{names:?}");
        for name in names {
            assert!(case.json_of("report", name)?["dispatches"].as_u64() > Some(0));
        }
    }
    Ok(())
}

fn our_json_agrees_with_the_shards(case: &Case) -> Result<()> {
    let flags = "-r --pmc SQ_WAVES L2CacheHit -f csv json";
    case.profile_with("mi300x", flags, "copies.hip", &[])?;
    let keys = [
        "/copies",
        "/gpus",
        "/kernels/0/counters/SQ_WAVES",
        "/kernels/0/occupancy",
    ];
    let json = case.json_of("report", "out/run_results.json")?;
    assert_agree(&case.json_of("report", "out")?, &json, &keys);
    Ok(())
}

fn a_recording_is_not_added_to_another_tool_s_run(case: &Case) -> Result<()> {
    case.profile_with("mi300x", "--kernel-trace", "shapes.hip", &[])?;
    fs::write(
        case.path("out/results.csv"),
        "KernelName,gpu-id,grd\nrelax,0,64\n",
    )?;
    assert_says(
        &case.refused_subcommand("report out")?,
        "holds 2 runs; name one, such as out/run or out/results.csv",
    );
    assert_eq!(case.json_of("report", "out/results.csv")?["dispatches"], 1);
    assert_eq!(
        case.json_of("report", "out/run")?["dispatches"],
        case.run_json()?["dispatches"]
    );
    Ok(())
}

fn a_kill_is_stated_however_the_run_is_read(case: &Case) -> Result<()> {
    let flags = "--kernel-trace --stats --pmc SQ_WAVES -f csv rocpd json";
    let killed = [
        &"-c" as _,
        &"$0; kill -KILL $$" as _,
        &case.app("shapes.hip")? as _,
    ];
    case.profiling("mi300x", flags, "sh".as_ref(), &killed)?
        .finish()?;
    let notices = case.run_json()?["notices"].as_array().cloned().unwrap();
    let losses = notices.iter().filter(|notice| notice["kind"] != "note");
    let losses = Vec::from_iter(losses.map(|notice| notice["text"].clone()));
    assert!(!losses.is_empty());
    let check = |path: &str| {
        let report = case.json_of("report", path)?;
        for loss in &losses {
            let notes = report["notes"].as_array().unwrap().iter();
            assert_eq!(
                notes.filter(|note| *note == loss).count(),
                1,
                "{path}: {loss}"
            );
        }
        anyhow::Ok(())
    };
    for end in [
        "kernel_trace",
        "counter_collection",
        "counters",
        "kernels",
        "kernel_stats",
    ] {
        check(&format!("out/run_{end}.csv"))?;
    }
    for path in [
        "out",
        "out/run",
        "out/run_results.db",
        "out/run_results.json",
        "out/run_run.json",
    ] {
        check(path)?;
    }
    fs::remove_dir_all(case.path("out/run.shards"))?;
    ["out", "out/run"].into_iter().try_for_each(check)
}
