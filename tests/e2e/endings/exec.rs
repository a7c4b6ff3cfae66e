//! `exec`, `exit` and cancellation, which the tool library stands in front of.

use std::fs;

use anyhow::Result;

use crate::rig::{Case, Run, assert_says, wait_for};
use crate::suite::tests;

tests! {
    on [Rocm7, Rocm63, Sdk] {
        a_process_that_goes_on_after_an_ending_is_not_finished,
    }
    on [Rocm7] {
        each_exec_passes_its_arguments_on_and_finishes_the_shard,
        no_thread_of_ours_outlasts_both_the_runtime_and_the_main_thread,
        a_pending_cancellation_stops_no_exit_exec_or_marker,
    }
}

/// The exec family, and whether each takes an environment.
const EXECS: [(&str, bool); 9] = [
    ("execl", false),
    ("execle", true),
    ("execlp", false),
    ("execv", false),
    ("execve", true),
    ("execvp", false),
    ("execvpe", true),
    ("execveat", true),
    ("fexecve", true),
];

fn a_process_that_goes_on_after_an_ending_is_not_finished(case: &Case) -> Result<()> {
    let assert_runs = |after: &str| {
        assert_says(
            &case.merge("out").succeed()?.stderr,
            "is still running and recording",
        );
        assert_eq!(case.run_json()?["complete"], false, "{after}");
        anyhow::Ok(())
    };
    let finished = || {
        let run = case.run_json()?;
        let processes = run["processes"].as_array().into_iter().flatten();
        anyhow::Ok(Vec::from_iter(
            processes.map(|process| process["finished"] == true),
        ))
    };
    case.steps("", "--marker-trace", |steps| {
        steps.take("kernel")?;
        for ending in EXECS
            .map(|(exec, _)| exec)
            .into_iter()
            .chain(["kernel shut_down"])
        {
            steps.take(ending)?;
            assert_runs(ending)?;
        }
        steps.send("mark kill")
    })?;
    assert_eq!(
        (case.workgroups()?, finished()?),
        (vec![1, 11], vec![false])
    );
    assert_eq!(
        case.table("out/run_marker_api_trace.csv")?
            .column("Function"),
        ["a step"]
    );
    for ending in ["exit", "quick_exit"] {
        let ended = case.steps("", "", |steps| {
            steps.take(&format!("kernel {ending}"))?;
            assert_runs(ending)?;
            steps.send("kernel")
        })?;
        case.check(ended)?;
        assert_eq!(
            (case.workgroups()?, finished()?),
            (vec![1, 3], vec![true]),
            "{ending}"
        );
    }
    Ok(())
}

fn each_exec_passes_its_arguments_on_and_finishes_the_shard(case: &Case) -> Result<()> {
    for (exec, takes_environment) in EXECS {
        let profile =
            case.check(case.steps("", "", |steps| steps.send(&format!("kernel {exec}!")))?)?;
        let word = if takes_environment {
            "given"
        } else {
            "inherited"
        };
        assert_eq!(
            profile.finished.stdout,
            format!("1 2 3 4 5 {word}\n"),
            "{exec}"
        );
        assert_eq!(profile.run["processes"][0]["finished"], true, "{exec}");
    }
    Ok(())
}

/// POSIX makes neither `_exit` nor `exec` a cancellation point, and a marker must not be one.
fn a_pending_cancellation_stops_no_exit_exec_or_marker(case: &Case) -> Result<()> {
    let after = |step: &str| {
        case.steps("", "--marker-trace", |steps| {
            steps.send(&format!("kernel cancel {step}"))
        })
    };
    assert_eq!(after("_exit")?.status.code(), Some(7));
    assert_eq!(after("execl!")?.stdout, "1 2 3 4 5 inherited\n");
    case.check(after("marks")?)?;
    assert_eq!(
        case.table("out/run_marker_api_trace.csv")?.rows.len(),
        50_000
    );
    Ok(())
}

/// Such a thread would keep the process from ending. The virtual GPU's threads do just that, so the
/// test kills the process.
fn no_thread_of_ours_outlasts_both_the_runtime_and_the_main_thread(case: &Case) -> Result<()> {
    case.steps("", "", |steps| {
        steps.take("kernel shut_down")?;
        case.merge("out").succeed()?;
        let tasks = format!("/proc/{}/task", case.run_json()?["processes"][0]["pid"]);
        let is_ours = |task: fs::DirEntry| {
            fs::read(task.path().join("comm")).is_ok_and(|name| name == b"rocprof-rs\n")
        };
        let has_ours = || {
            fs::read_dir(&tasks)
                .into_iter()
                .flatten()
                .flatten()
                .any(is_ours)
        };
        assert!(has_ours());
        steps.send("pthread_exit")?;
        wait_for("our threads to end", || (!has_ours()).then_some(()))?;
        Ok(steps.launcher.kill()?)
    })
    .map(drop)
}
