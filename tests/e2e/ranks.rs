//! Ranks that share a name share a recording. Here the tests stand in for the program that starts
//! them.

use anyhow::Result;
use serde_json::json;

use crate::rig::{Case, Finished, Run};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        ranks_of_flux_and_torchrun_leave_one_set_of_files_and_a_rerun_replaces_it,
        a_missing_rank_is_named_and_merges_again_when_it_joins_late,
        strict_fails_for_a_rank_that_is_lost_and_not_for_one_that_is_slow,
        a_digit_in_a_name_is_a_rank_only_if_other_ranks_have_theirs,
        the_launch_time_in_a_name_is_the_same_on_every_rank,
        a_rank_variable_left_by_the_batch_script_does_not_make_all_tasks_one_rank,
        ranks_may_ask_for_different_counters,
        a_launcher_that_is_killed_does_not_keep_the_others_from_merging,
        a_launch_that_ends_after_a_later_one_leaves_that_one_s_files,
        a_gpu_keeps_its_identity_whichever_ranks_can_see_it,
        a_name_with_the_rank_gives_each_process_s_rank_its_own_files,
    }
}

const FLUX: &str = "FLUX_JOB_ID=f9 FLUX_JOB_SIZE=3 FLUX_TASK_RANK";
const TORCHRUN: &str =
    "TORCHELASTIC_RUN_ID=none MASTER_ADDR=localhost MASTER_PORT=29500 WORLD_SIZE=3 RANK";

/// Runs a script in which `rank N FLAGS... -- APP...` is one rank, and `$APP 1 N` launches N
/// kernels.
fn ranks(case: &Case, gpus: &str, launcher: &str, script: &str) -> Result<Finished> {
    let rank = format!("rank() {{ r=$1; shift; env {launcher}=$r \"$0\" -M -d out \"$@\"; }}");
    let mut command = case.command(gpus, "sh".as_ref())?;
    command
        .args(["-c", &format!("{rank}\n{script}")])
        .arg(&case.built.profiler)
        .env("APP", case.app("threads.hip")?)
        .succeed()
}

fn ranks_of_flux_and_torchrun_leave_one_set_of_files_and_a_rerun_replaces_it(
    case: &Case,
) -> Result<()> {
    for (launches, launcher) in (1..).zip([FLUX, TORCHRUN, TORCHRUN]) {
        let script = "for r in 0 1 2; do rank $r -o run -- $APP 1 $((r + 1)) & done; wait";
        let profile = case.check(ranks(case, "mi210", launcher, script)?)?;
        assert_eq!(
            (profile.trace.numbers("Rank"), case.launches()?.len()),
            (vec![0, 1, 1, 2, 2, 2], launches)
        );
    }
    Ok(())
}

fn a_missing_rank_is_named_and_merges_again_when_it_joins_late(case: &Case) -> Result<()> {
    let script = "rank 0 -o run --keep-shards=no -- $APP 1 1 && cp out/run_run.json early.json
                  rank 2 -o run --keep-shards=no -- true; \
                  rank 1 -o run --keep-shards=no -- $APP 1 2";
    let profile = case.check(ranks(case, "mi210", FLUX, script)?)?;
    let early: serde_json::Value =
        serde_json::from_slice(&std::fs::read(case.path("early.json"))?)?;
    assert!(
        early["ranks"] == json!({"seen": [0], "missing": [1, 2]}) && early["complete"] == false
    );
    assert!(
        profile
            .finished
            .stderr
            .contains("of 3 ranks, these are missing: 1-2.")
    );
    assert_eq!(
        (
            profile.trace.numbers("Rank"),
            case.path("out/run.shards").exists()
        ),
        (vec![0, 1, 1], false)
    );
    Ok(())
}

/// The first launch is made to look as if it began long ago.
fn strict_fails_for_a_rank_that_is_lost_and_not_for_one_that_is_slow(case: &Case) -> Result<()> {
    let script = "rank 0 -o lost --strict -- sh -c '$APP 1 1; \
        printf 1580702759000000000 > ${ROCPROF_RS_LAUNCH%/*}/started'; echo $?
                  $0 merge --strict out/lost; echo $?
                  $0 -d out -o %rank% --strict -- env RANK=0 WORLD_SIZE=2 $APP 1 1; echo $?
                  { rank 0 -o run --strict -- $APP 1 1; echo $?; } &
                  until test -e out/run_run.json; do sleep 0.02; done; rank 1 -o run -- true; \
                  rank 2 -o run -- true; wait";
    let printed = ranks(case, "mi210", FLUX, script)?.stdout;
    // The application's own lines have two numbers.
    let statuses = Vec::from_iter(printed.lines().filter(|line| !line.contains(' ')));
    assert_eq!(statuses, ["125", "125", "125", "0"]);
    Ok(())
}

fn a_digit_in_a_name_is_a_rank_only_if_other_ranks_have_theirs(case: &Case) -> Result<()> {
    let script =
        "rank 0 -o run0 -- $APP 1 1; rank 0 -o v0.3 -- $APP 1 1; rank 1 -o v0.3 -- $APP 1 1
                  rank 1 -o v0.own01 -- true; rank 0 -o v0.own00 -- $APP 1 1";
    // A launch that has recorded nothing stays until all its ranks have come.
    ranks(case, "mi210", FLUX, script)?;
    for (name, missing) in [
        ("run0", json!([1, 2])),
        ("v0.3", json!([2])),
        ("v0.own00", json!([])),
    ] {
        let run: serde_json::Value =
            serde_json::from_slice(&std::fs::read(case.path(&format!("out/{name}_run.json")))?)?;
        assert!(
            run["ranks"]["missing"] == missing && run["complete"] == (missing == json!([])),
            "{name}: {run}"
        );
    }
    Ok(())
}

/// Rank 0 leaves 2020-02-03 04:05:59 UTC, in nanoseconds, for the others to find.
fn the_launch_time_in_a_name_is_the_same_on_every_rank(case: &Case) -> Result<()> {
    let script = "export TZ=UTC; rank 0 -o %launch_time%/run -- true; \
        printf 1580702759000000000 > $(echo out/.rocprof-rs-*/started)
                  rank 1 -o %launch_time%/run -- $APP 1 1; rank 2 -o %launch_time%/run -- $APP 1 1";
    ranks(case, "mi210", FLUX, script)?;
    assert_eq!(
        case.table("out/2020-02-03_04.05/run_kernel_trace.csv")?
            .numbers("Rank"),
        [1, 2]
    );
    assert!(case.list("out")?.iter().all(|name| !name.starts_with('.')));
    Ok(())
}

fn a_rank_variable_left_by_the_batch_script_does_not_make_all_tasks_one_rank(
    case: &Case,
) -> Result<()> {
    let srun =
        "RANK=0 WORLD_SIZE=2 SLURM_JOB_ID=7 SLURM_STEP_ID=4 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID";
    let script = "for r in 0 1; do rank $r -- $APP 1 $((r + 1)); done; mv out/7.4/* out";
    assert_eq!(
        case.check(ranks(case, "mi210", srun, script)?)?
            .trace
            .numbers("Rank"),
        [0, 1, 1]
    );
    Ok(())
}

fn ranks_may_ask_for_different_counters(case: &Case) -> Result<()> {
    let script = "rank 0 -o run --pmc SQ_WAVES -- $APP 1 1; \
        rank 1 -o run --pmc TCC_HIT -- $APP 1 1; rank 2 -o run -- $APP 1 1";
    ranks(case, "mi210", FLUX, script)?;
    assert_eq!(
        case.table("out/run_counter_collection.csv")?
            .column("Counter_Name"),
        ["SQ_WAVES", "TCC_HIT"]
    );
    assert_eq!(
        case.table("out/run_kernel_trace.csv")?.numbers("Rank"),
        [0, 1, 2]
    );
    Ok(())
}

fn a_launcher_that_is_killed_does_not_keep_the_others_from_merging(case: &Case) -> Result<()> {
    let script = "rank 0 -o run -- sh -c '$APP 1 1; kill -KILL $PPID'; \
        rank 1 -o run -- $APP 1 1; rank 2 -o run -- $APP 1 1";
    assert_eq!(
        case.check(ranks(case, "mi210", FLUX, script)?)?
            .trace
            .numbers("Rank"),
        [0, 1, 2]
    );
    Ok(())
}

fn a_launch_that_ends_after_a_later_one_leaves_that_one_s_files(case: &Case) -> Result<()> {
    let script = "$0 -d out -o run -- sh -c '$APP 1 1; touch began; \
        until test -e out/run_run.json; do sleep 0.02; done' &
                  until test -e began; do sleep 0.02; done; $0 -d out -o run -- $APP 1 5; wait";
    let said = ranks(case, "mi210", "", script)?.stderr;
    assert!(
        said.contains("a later run has written files of this name, and they stay"),
        "{said}"
    );
    assert_eq!(
        (
            case.table("out/run_kernel_trace.csv")?.rows.len(),
            case.launches()?.len()
        ),
        (5, 2)
    );
    Ok(())
}

/// The rows are checked against the log by PCI address.
fn a_gpu_keeps_its_identity_whichever_ranks_can_see_it(case: &Case) -> Result<()> {
    let script = "VIRTUAL_GPU_HIDDEN=0,1 rank 0 -o run -- $APP 1 1; \
        VIRTUAL_GPU_HIDDEN=1,2 rank 1 -o run -- $APP 1 1
                  VIRTUAL_GPU_HIDDEN=0 ROCR_VISIBLE_DEVICES=0 rank 2 -o run -- $APP 1 1";
    let profile = case.check(ranks(case, "mi210,mi210,mi210", FLUX, script)?)?;
    assert_eq!(
        profile.trace.column("Gpu_Pci"),
        ["0000:30:00.0", "0000:10:00.0", "0000:20:00.0"]
    );
    assert_eq!(case.table("out/run_agent_info.csv")?.rows.len(), 4);
    Ok(())
}

/// As under `rocprof-rs -- torchrun`, where the launcher has no rank.
fn a_name_with_the_rank_gives_each_process_s_rank_its_own_files(case: &Case) -> Result<()> {
    let script = format!(
        "$0 -d out/%rank% -o run --profile-mpi-ranks 1-2 -- sh -c 'for r in 0 1 \
        2; do env {TORCHRUN}=$r $APP 1 $((r + 1)); done'
                          mv out moved; rm moved/*/*.csv; $0 merge moved"
    );
    ranks(case, "mi210", "", &script)?;
    assert_eq!(case.list("moved")?, ["1", "2", "all"]);
    assert_eq!(
        case.table("moved/2/run_kernel_trace.csv")?.numbers("Rank"),
        [2, 2, 2]
    );
    Ok(())
}
