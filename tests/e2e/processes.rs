//! The application's whole process tree is recorded, however its processes start and end.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;

use anyhow::Result;

use crate::dispatches::MODES;
use crate::rig::{Case, Run};

pub const TESTS: &[crate::Test] = crate::tests![
    hip_opened_with_dlopen_is_recorded,
    workers_forked_without_exec_are_all_recorded,
    processes_under_a_shell_merge_in_rank_order,
    the_last_dispatches_survive_exit_and_exec,
    sigkill_keeps_what_ended_and_names_what_was_running,
    a_shard_that_cannot_grow_keeps_what_fitted_and_states_the_loss,
];

fn hip_opened_with_dlopen_is_recorded(case: &Case) -> Result<()> {
    let profile = case.profile(
        "mi300x",
        "--pmc SQ_WAVES",
        &case.app("dlopen.c")?,
        &[&case.app("plugin.hip")?],
    )?;
    assert_eq!(profile.counters.of_kernel("from_plugin")[0].number("Counter_Value"), 22);
    Ok(())
}

fn workers_forked_without_exec_are_all_recorded(case: &Case) -> Result<()> {
    for mode in MODES {
        let profile = case.profile("mi300x", mode, &case.app("workers.hip")?, &[])?;
        assert_eq!(profile.trace.rows.len(), 1 + 2 + 3 + 4 + 5);
        assert_eq!(profile.trace.column("Thread_Id"), profile.trace.column("Process_Id"));
        assert_eq!(profile.trace.column("Kernel_Id").into_iter().collect::<HashSet<_>>().len(), 1);
        // The children that never used the GPU left nothing.
        assert_eq!(profile.run["processes"].as_array().unwrap().len(), 4);
    }
    Ok(())
}

fn processes_under_a_shell_merge_in_rank_order(case: &Case) -> Result<()> {
    let script = "cd /; export WORLD_SIZE=4; RANK=3 $0 1 1; RANK=0 $0 1 2 & RANK=1 $0 1 3; wait";
    let profile = case.profile(
        "mi300x",
        "--pmc SQ_WAVES",
        "sh".as_ref(),
        &[&"-c", &script, &case.app("threads.hip")?],
    )?;
    assert_eq!(profile.trace.numbers("Rank"), [0, 0, 1, 1, 1, 3]);
    assert_eq!(profile.run["ranks"], serde_json::json!({"seen": [0, 1, 3], "missing": [2]}));
    Ok(())
}

fn the_last_dispatches_survive_exit_and_exec(case: &Case) -> Result<()> {
    for (how, status, dispatches) in
        [("return", 3, 100), ("_exit", 7, 100), ("exec", 0, 100), ("atexit", 3, 101)]
    {
        for mode in MODES {
            let profile = case.check(
                case.profiling("mi300x", mode, &case.app("ending.hip")?, &[&how])?.finish()?,
            )?;
            assert_eq!(
                (profile.finished.status.code(), profile.trace.rows.len()),
                (Some(status), dispatches),
                "{how}"
            );
        }
    }
    Ok(())
}

fn sigkill_keeps_what_ended_and_names_what_was_running(case: &Case) -> Result<()> {
    let finished = case
        .profiling("mi300x", "--pmc SQ_WAVES", &case.app("ending.hip")?, &[&"kill"])?
        .finish()?;
    assert_eq!(finished.status.signal(), Some(9));
    let trace = case.table("out/run_kernel_trace.csv")?;
    case.truth()?.check(&trace, Some(&case.table("out/run_counter_collection.csv")?));
    assert_eq!(trace.rows.len(), 100);
    assert!(
        finished.stderr.contains("1 dispatch with no recorded end; in flight: _Z7endlessv"),
        "{}",
        finished.stderr
    );
    let run = case.run_json()?;
    assert!(
        run["complete"] == false
            && run["unfinished_dispatches"] == 1
            && run["processes"][0]["finished"] == false
    );
    Ok(())
}

/// A file size limit stands in for a full disk: both make the reservation of a chunk fail.
fn a_shard_that_cannot_grow_keeps_what_fitted_and_states_the_loss(case: &Case) -> Result<()> {
    let (app, module) = (case.app("hsa_queues.cpp")?, case.module("gfx942", "first", 1)?);
    let script = "ulimit -f 400; exec $0 $1 many";
    let mut command =
        case.profiling("mi300x", "", "sh".as_ref(), &[&"-c", &script, &app, &module])?;
    std::fs::remove_file(case.machine().join("log"))?;
    let finished = command.succeed()?;
    assert!(
        finished.stderr.contains("records to its shard: File too large"),
        "{}",
        finished.stderr
    );
    let grids = case.table("out/run_kernel_trace.csv")?.numbers("Grid_Size_X");
    assert!((500..20_000).contains(&grids.len()), "{} rows", grids.len());
    assert!(grids.iter().zip(0..).all(|(grid, index)| *grid == 64 * (1 + index % 97)));
    assert_eq!(case.run_json()?["complete"], false);
    Ok(())
}
