//! Several runs and merges under one name: nothing is deleted, and nothing passes for another
//! run's.

use std::fs;

use anyhow::Result;
use serde_json::json;

use crate::rig::{Case, Run, assert_says};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        a_rerun_leaves_the_files_that_it_does_not_write_and_no_report_mixes_them_in,
        a_rerun_that_writes_nothing_leaves_no_run_json_of_an_earlier_one,
        a_report_says_when_the_latest_run_recorded_nothing,
        what_a_run_lost_is_said_of_its_files_too,
        a_shard_that_is_cut_short_is_named_as_the_cause,
        the_loser_of_two_merges_is_told_why,
    }
}

fn a_rerun_leaves_the_files_that_it_does_not_write_and_no_report_mixes_them_in(
    case: &Case,
) -> Result<()> {
    case.profile_with(
        "mi300x",
        "--kernel-trace --hip-trace -f csv rocpd",
        "threads.hip",
        &[&"1", &"7"],
    )?;
    let trace = fs::read(case.path("out/run_kernel_trace.csv"))?;
    let said = case.profile_with(
        "mi300x",
        "--pmc SQ_WAVES --keep-shards=no",
        "threads.hip",
        &[&"1", &"3"],
    )?;
    let older = [
        "run_kernel_trace.csv",
        "run_hip_api_trace.csv",
        "run_results.db",
    ];
    assert_says(&said, &format!("from an older run: {}", older.join(", ")));
    assert!(
        case.run_json()?["older_files"] == json!([older])
            && fs::read(case.path("out/run_kernel_trace.csv"))? == trace
    );
    for path in ["out", "out/run", "out/run_counter_collection.csv"] {
        assert_eq!(case.json_of("report", path)?["dispatches"], 3, "{path}");
    }
    let report = case.json_of("report", "out/run_kernel_trace.csv")?;
    assert!(report["dispatches"] == 7 && report["kernels"][0]["counters"] == json!({}));
    assert_says(
        &report["notes"].to_string(),
        "is not from the latest run of its name",
    );

    case.profile_with(
        "mi300x",
        "--pmc SQ_CYCLES --pmc SQ_WAVES --keep-shards=no",
        "threads.hip",
        &[&"1", &"5"],
    )?;
    assert_eq!(case.json_of("report", "out")?["dispatches"], 5);
    let said = case.profile_with("mi300x", "--keep-shards=no", "threads.hip", &[&"1", &"2"])?;
    assert_says(
        &said,
        "these passes are from an older run: out/pass_1/run_*, out/pass_2/run_*",
    );
    let report = case.json_of("report", "out")?;
    assert!(report["dispatches"] == 2 && report["kernels"][0]["counters"] == json!({}));
    assert_eq!(
        case.run_json()?["older_files"],
        json!([
            ["run_counters.csv"],
            ["run_counter_collection.csv"],
            older[1..]
        ])
    );
    Ok(())
}

fn a_rerun_that_writes_nothing_leaves_no_run_json_of_an_earlier_one(case: &Case) -> Result<()> {
    let app = case.app("shapes.hip")?;
    for (script, message) in [
        ("true", "no process started a GPU runtime"),
        ("$0; rm -r out/run.shards", "was removed during the run"),
        (
            "$0; mkdir out/run_counter_collection.csv",
            "cannot write out/run_counter_collection.csv",
        ),
        ("$0; kill -KILL $PPID", ""),
    ] {
        case.profile("mi300x", "", &app, &[])?;
        assert!(!case.path("out/run_run.older.json").exists());
        let mut rerun = case.profiler("mi300x", "--pmc SQ_WAVES -d out -o run -- sh -c")?;
        let said = rerun.arg(script).arg(&app).finish()?.stderr;
        assert_says(&said, message);
        assert_eq!(
            said.contains("the shards are kept"),
            script.contains("mkdir"),
            "{said}"
        );
        assert!(
            !case.path("out/run_run.json").exists() && case.path("out/run_run.older.json").exists(),
            "{script}"
        );
        assert!(
            message.is_empty()
                || script.contains("rm")
                || said.contains("the files out/run_* are from an older run"),
            "{said}"
        );
        let _ = fs::remove_dir(case.path("out/run_counter_collection.csv"));
    }
    Ok(())
}

fn a_report_says_when_the_latest_run_recorded_nothing(case: &Case) -> Result<()> {
    case.profile_with("mi300x", "", "shapes.hip", &[])?;
    let notes = || Ok::<_, anyhow::Error>(case.json_of("report", "out")?["notes"].to_string());
    assert!(!notes()?.contains("latest run"));
    case.profiler("mi300x", "-d out -o run -- false")?
        .finish()?;
    assert_says(&notes()?, "is not from the latest run of its name");
    Ok(())
}

fn what_a_run_lost_is_said_of_its_files_too(case: &Case) -> Result<()> {
    case.profile_with(
        "mi300x",
        "--max-size 100K -f csv rocpd --stats",
        "threads.hip",
        &[&"1", &"5000"],
    )?;
    let run = case.run_json()?;
    for file in ["kernel_trace.csv", "kernel_stats.csv", "results.db"] {
        let report = case.json_of("report", format!("out/run_{file}"))?;
        assert_eq!(report["notes"][0], run["losses"][0], "{file}");
    }
    let said = case
        .offline("diff out/run_kernel_trace.csv out/run_results.db")
        .succeed()?
        .stderr;
    assert_says(&said, run["losses"][0].as_str().unwrap());
    Ok(())
}

fn a_shard_that_is_cut_short_is_named_as_the_cause(case: &Case) -> Result<()> {
    case.profile_with("mi300x", "--no-merge", "shapes.hip", &[])?;
    let mut files = fs::read_dir(&case.launches()?[0])?.map(|entry| entry.unwrap().path());
    let shard = files
        .find(|path| {
            path.extension()
                .is_some_and(|extension| extension == "shard")
        })
        .unwrap();
    fs::File::options().write(true).open(shard)?.set_len(5000)?;
    let said = case.merge("out").finish()?.stderr;
    assert_says(&said, ".shard are missing");
    assert_says(&said, "its records were lost, as stated above");
    Ok(())
}

/// The first merge waits for a shard that is a pipe, until the second is done.
fn the_loser_of_two_merges_is_told_why(case: &Case) -> Result<()> {
    case.profile_with("mi300x", "--no-merge", "shapes.hip", &[])?;
    let script = "pipe=$(echo out/run.shards/*)/pipe.shard; mkfifo $pipe; $0 merge out &
                  exec 3> $pipe; mv $pipe pipe; $0 merge out 2> /dev/null; exec 3>&-; wait";
    let mut command = case.command("", "sh".as_ref())?;
    let said = command
        .args(["-c", script])
        .arg(&case.built.profiler)
        .finish()?
        .stderr;
    assert_says(&said, "a later merge of this name has taken over");
    Ok(())
}
