//! The application's whole process tree is recorded, however its processes start and end.

use std::collections::HashSet;

use anyhow::Result;

use crate::dispatches::TRACED_AND_COUNTED;
use crate::rig::{Case, Run};
use crate::suite::tests;

tests! {
    on [Rocm7, Rocm63, Sdk] {
        hip_opened_with_dlopen_is_recorded,
        workers_forked_without_exec_are_all_recorded,
        processes_under_a_shell_merge_in_rank_order,
        children_forked_while_threads_launch_leave_the_shard_alone,
        a_second_rocprof_rs_takes_over_and_says_so,
    }
}

fn hip_opened_with_dlopen_is_recorded(case: &Case) -> Result<()> {
    let profile = case.profile(
        "mi300x",
        "--pmc SQ_WAVES",
        &case.app("dlopen.c")?,
        &[&case.app("plugin.hip")?],
    )?;
    assert_eq!(
        profile.counters.of_kernel("from_plugin")[0].number("Counter_Value"),
        22
    );
    Ok(())
}

fn workers_forked_without_exec_are_all_recorded(case: &Case) -> Result<()> {
    for mode in TRACED_AND_COUNTED {
        let profile = case.profile("mi300x", mode, &case.app("workers.hip")?, &[])?;
        assert_eq!(profile.trace.rows.len(), 1 + 2 + 3 + 4 + 5);
        assert_eq!(
            profile.trace.column("Thread_Id"),
            profile.trace.column("Process_Id")
        );
        assert_eq!(
            profile
                .trace
                .column("Kernel_Id")
                .into_iter()
                .collect::<HashSet<_>>()
                .len(),
            1
        );
        // The children that never used the GPU left nothing.
        assert_eq!(profile.run["processes"].as_array().unwrap().len(), 4);
    }
    Ok(())
}

fn processes_under_a_shell_merge_in_rank_order(case: &Case) -> Result<()> {
    let script = "cd /; export WORLD_SIZE=4; RANK=3 $0 1 1; RANK=0 $0 1 2 & RANK=1 $0 1 3; \
        RANK=2 $0 1 0; wait";
    let profile = case.profile(
        "mi300x",
        "--pmc SQ_WAVES",
        "sh".as_ref(),
        &[&"-c", &script, &case.app("threads.hip")?],
    )?;
    assert_eq!(profile.trace.numbers("Rank"), [0, 0, 1, 1, 1, 3]);
    assert_eq!(
        profile.run["ranks"],
        serde_json::json!({"seen": [0, 1, 2, 3], "missing": []})
    );
    Ok(())
}

fn children_forked_while_threads_launch_leave_the_shard_alone(case: &Case) -> Result<()> {
    let profile = case.profile("mi300x", "", &case.app("forking.hip")?, &[])?;
    assert_eq!(
        (
            profile.trace.rows.len(),
            profile.run["processes"].as_array().unwrap().len()
        ),
        (20_000, 1)
    );
    Ok(())
}

fn a_second_rocprof_rs_takes_over_and_says_so(case: &Case) -> Result<()> {
    let mut command = case.profiler("mi300x", "-d outer --")?;
    command.arg(&case.built.profiler).args([
        "-d",
        "out",
        "-o",
        "run",
        "-M",
        "--backend",
        case.stack.backend(),
        "--",
    ]);
    let profile = case.check(command.arg(case.app("shapes.hip")?).succeed()?)?;
    assert!(
        profile
            .finished
            .stderr
            .contains("runs under another rocprof-rs")
            && !case.path("outer").exists()
    );
    Ok(())
}
