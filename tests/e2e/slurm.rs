//! Jobs under a real SLURM and a real Open MPI. Node n1 booted 100,000 s before the login node, and
//! n2 200,000 s.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use serde_json::json;
use xtask::workspace;

use crate::rig::{Case, Cluster, Finished, Run, Table};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        sixty_four_ranks_leave_one_file_on_one_time_base,
        the_launcher_may_be_inside_or_outside_mpirun_and_srun,
        scancel_keeps_what_ended_and_names_what_was_running,
    }
    on [Rocm7] {
        the_documented_job_script_works,
        steps_get_names_of_their_own_and_a_plain_run_is_no_rank,
        only_the_chosen_ranks_are_profiled,
        per_rank_recordings_merge_into_one_later,
        the_tasks_of_an_array_never_share_a_name,
        a_requeued_job_replaces_the_files_and_keeps_both_launches,
        the_time_limit_and_its_warning_signal_lose_nothing,
    }
}

const BOOT_GAP: u64 = 100_000_000_000_000;

/// `$APP 1 N` launches N kernels. `batch OPTIONS... SCRIPT` submits a job on both nodes and prints
/// its id, and `finish JOB` waits for it.
fn on_cluster(case: &Case, script: &str) -> Result<Finished> {
    let functions = "batch() { sbatch --parsable -N2 --open-mode=append -o log \"$@\"; }
                     finish() { while test -n \"$(squeue -h -j $1)\"; do sleep 0.1; done; \
                     cat log >&2; }
                     ready() { until test $(ls | grep -c ready-) -ge $1; do sleep 0.1; done; }";
    let cluster = Cluster::start(case)?;
    let mut command = cluster.script(case, "mi210", &format!("{functions}\n{script}"))?;
    for (name, app) in [
        ("APP", "threads.hip"),
        ("ENDING", "ending.hip"),
        ("SIGNALS", "signals.c"),
    ] {
        command.env(name, case.app(app)?);
    }
    command.succeed()
}

fn distinct<'a>(table: &'a Table, column: &str) -> BTreeSet<&'a str> {
    table.column(column).into_iter().collect()
}

fn sixty_four_ranks_leave_one_file_on_one_time_base(case: &Case) -> Result<()> {
    // The barrier stands for MPI_Finalize.
    let rank =
        "$APP 1 3; touch at-$SLURM_PROCID; until test $(ls | grep -c at-) = 64; do sleep 0.5; done";
    let said = on_cluster(
        case,
        &format!("srun -n 64 $PROFILE --pmc SQ_WAVES -d out -o run -- sh -c '{rank}'"),
    )?
    .stderr;
    assert_eq!(
        said.matches("192 dispatches of 1 kernel from 64 processes")
            .count(),
        1,
        "{said}"
    );
    // The ranks share two GPUs, which may get a warning.
    let others = said
        .lines()
        .filter(|line| !line.contains("at the same time"));
    assert_eq!(
        others
            .filter(|line| line.starts_with("rocprof-rs:"))
            .count(),
        1,
        "{said}"
    );
    assert_eq!(
        case.list("out")?,
        [
            "run.shards",
            "run_agent_info.csv",
            "run_counter_collection.csv",
            "run_counters.csv",
            "run_kernels.csv",
            "run_run.json"
        ]
    );
    let counters = case.table("out/run_counter_collection.csv")?;
    let log = case.truth()?.kernels;
    assert!(
        counters
            .numbers("Rank")
            .into_iter()
            .eq((0..192).map(|row| row / 3))
    );
    assert_eq!(
        (
            distinct(&counters, "Hostname"),
            &case.run_json()?["complete"]
        ),
        (["n1", "n2"].into(), &json!(true))
    );
    for row in &counters.rows {
        let is_its_kernel = |(ran, _, waves): &&(crate::rig::KernelRun, u64, u64)| {
            (ran.pid, *waves) == (row.number("Process_Id"), row.number("Counter_Value"))
        };
        let on_its_host = log.iter().find(is_its_kernel).unwrap().0.start;
        // Rank 0's host keeps its clock. The others are as exact as two readings of the wall clock.
        let (expected, error) = if row.text("Hostname") == "n1" {
            (on_its_host, 0)
        } else {
            (on_its_host - BOOT_GAP, 100_000)
        };
        assert!(
            row.number("Start_Timestamp").abs_diff(expected) <= error,
            "{row:?} {expected}"
        );
    }
    assert_eq!(
        case.table("out/run_agent_info.csv")?.column("Hostname"),
        ["n1", "n1", "n2", "n2"]
    );
    Ok(())
}

fn the_launcher_may_be_inside_or_outside_mpirun_and_srun(case: &Case) -> Result<()> {
    fs::write(
        case.path("job"),
        "#!/bin/sh\nmpirun -n 4 --map-by node $PROFILE -d out -o in_a_job -- $APP 1 2",
    )?;
    let script = "mpirun -n 4 $PROFILE -d out -o inside -- $APP 1 2
                  $PROFILE -d out -o outside -- mpirun -n 4 $APP 1 2
                  $PROFILE -d 'a b' -o around_srun -- srun -N2 -n4 $APP 1 2; mv 'a b'/* out
                  finish $(batch -n4 job)";
    let said = on_cluster(case, script)?.stderr;
    for (name, hosts) in [
        ("inside", 1),
        ("outside", 1),
        ("around_srun", 2),
        ("in_a_job", 2),
    ] {
        let trace = case
            .table(&format!("out/{name}_kernel_trace.csv"))
            .inspect_err(|_| eprintln!("{said}"))?;
        assert_eq!(
            (trace.numbers("Rank"), distinct(&trace, "Hostname").len()),
            (vec![0, 0, 1, 1, 2, 2, 3, 3], hosts),
            "{name}: {said}"
        );
    }
    Ok(())
}

fn assert_both_ranks_are_kept(case: &Case, said: &str) -> Result<()> {
    let trace = case
        .table("out/run_kernel_trace.csv")
        .inspect_err(|_| eprintln!("{said}"))?;
    assert_eq!(
        (trace.rows.len(), distinct(&trace, "Hostname").len()),
        (200, 2)
    );
    // srun drops what the tasks print once it is cancelled.
    let losses = case.run_json()?["losses"].to_string();
    assert_eq!(
        losses
            .matches("1 dispatch with no recorded end; in flight: endless()")
            .count(),
        2,
        "{losses}"
    );
    Ok(())
}

fn scancel_keeps_what_ended_and_names_what_was_running(case: &Case) -> Result<()> {
    let script = "job=$(batch --wrap 'srun $PROFILE -d out -o run -- $ENDING wait'); ready 2; \
        scancel $job; finish $job";
    assert_both_ranks_are_kept(case, &on_cluster(case, script)?.stderr)
}

/// SLURM looks at time limits twice a minute, so the limit is moved up once the ranks are ready.
fn the_time_limit_and_its_warning_signal_lose_nothing(case: &Case) -> Result<()> {
    let script = "warned=$(batch --time=2 --signal=USR1@120 --wrap 'srun -N1 $PROFILE -- $SIGNALS')
                  job=$(batch --time=5 --wrap 'srun $PROFILE -d out -o run -- $ENDING wait'); \
                  ready 2
                  scontrol update JobId=$job EndTime=now+1
                  finish $job 2>/dev/null; touch done; finish $warned";
    let said = on_cluster(case, script)?.stderr;
    assert!(
        said.contains("DUE TO TIME LIMIT") && said.contains("INT 0 USR1 1 TERM 0 RT 0"),
        "{said}"
    );
    assert_both_ranks_are_kept(case, &said)
}

fn the_documented_job_script_works(case: &Case) -> Result<()> {
    let page = fs::read_to_string(workspace::root().join("docs/batch-jobs.md"))?;
    let script = page.split("```").nth(1).unwrap().trim_start_matches("sh\n");
    // This cluster's nodes do not advertise their GPUs.
    fs::write(
        case.path("job"),
        script
            .lines()
            .filter(|line| !line.contains("--gpus"))
            .collect::<Vec<_>>()
            .join("\n"),
    )?;
    let script = "ln -s $ROCPROF_RS rocprof-rs; printf '#!/bin/sh\n$APP 1 1' > app; chmod +x app
                  job=$(PATH=$PWD:$PATH batch job); finish $job; echo $job";
    let job = on_cluster(case, script)?.stdout;
    assert_eq!(
        case.table(&format!(
            "profile/{}/run_counter_collection.csv",
            job.trim()
        ))?
        .rows
        .len(),
        16
    );
    Ok(())
}

fn steps_get_names_of_their_own_and_a_plain_run_is_no_rank(case: &Case) -> Result<()> {
    let job = "$PROFILE -o plain -- $APP 1 1; for n in 1 2; \
        do srun --overlap $PROFILE -- $APP 1 $n & done; wait";
    let id = on_cluster(
        case,
        &format!("job=$(batch --wrap '{job}'); finish $job; echo $job"),
    )?
    .stdout;
    assert_eq!(case.table("plain_kernel_trace.csv")?.column("Rank"), [""]);
    let ranks = [0, 1].map(|step| {
        case.table(&format!("{}.{step}/run_kernel_trace.csv", id.trim()))
            .unwrap()
            .numbers("Rank")
    });
    assert_eq!(BTreeSet::from(ranks), [vec![0, 1], vec![0, 0, 1, 1]].into());
    Ok(())
}

fn only_the_chosen_ranks_are_profiled(case: &Case) -> Result<()> {
    let script = "srun -N2 -n5 $PROFILE --profile-mpi-ranks 0-1,4 -d out -o run -- sh -c '$APP 1 \
        1 >/dev/null; echo $SLURM_PROCID${ROCPROF_RS_LAUNCH+p}' | sort
                  srun -N2 -n3 sh -c 'test $SLURM_PROCID = 0 && exec $PROFILE -o wrapped -- $APP \
                  1 1; $APP 1 1' >/dev/null
                  srun -N2 -n3 sh -c 'test $SLURM_PROCID = 0 && exec $PROFILE --strict \
                  --profile-mpi-ranks 0 -o first -- $APP 1 1; $APP 1 1' >/dev/null";
    let finished = on_cluster(case, script)?;
    assert_eq!(finished.stdout, "0p\n1p\n2\n3\n4p\n");
    assert_eq!(
        (
            case.run_json()?["ranks"].clone(),
            &case.run_json()?["complete"]
        ),
        (json!({"seen": [0, 1, 4], "missing": []}), &json!(true))
    );
    assert!(
        case.table("wrapped_kernel_trace.csv")?.numbers("Rank") == [0]
            && finished
                .stderr
                .contains("of 3 ranks, these are missing: 1-2")
    );
    Ok(())
}

fn per_rank_recordings_merge_into_one_later(case: &Case) -> Result<()> {
    let said = on_cluster(
        case,
        "srun -N2 -n3 $PROFILE -d each -o run_%rank% -- $APP 1 2",
    )?
    .stderr;
    assert_eq!(said.matches("rocprof-rs:").count(), 1, "{said}");
    assert_eq!(
        case.table("each/run_2_kernel_trace.csv")?.numbers("Rank"),
        [2, 2]
    );
    case.merge("each -d out -o run --strict").succeed()?;
    assert_eq!(
        case.table("out/run_kernel_trace.csv")?.numbers("Rank"),
        [0, 0, 1, 1, 2, 2]
    );
    Ok(())
}

fn the_tasks_of_an_array_never_share_a_name(case: &Case) -> Result<()> {
    let job = "$PROFILE -d out -o run -- $APP 1 1; $PROFILE -d out -o own%array_task% -- $APP 1 \
        1; $PROFILE -d out -o shell$SLURM_ARRAY_TASK_ID -- $APP 1 1";
    on_cluster(
        case,
        &format!("finish $(batch --array=701-702 --wrap '{job}')"),
    )?;
    let names: Vec<String> = case
        .list("out")?
        .iter()
        .filter_map(|name| Some(name.strip_suffix("_run.json")?.to_owned()))
        .collect();
    assert_eq!(
        names,
        [
            "own701", "own702", "run_701", "run_702", "shell701", "shell702"
        ]
    );
    Ok(())
}

/// A requeued job is held back for two minutes unless it is told to start.
fn a_requeued_job_replaces_the_files_and_keeps_both_launches(case: &Case) -> Result<()> {
    let job = "srun $PROFILE -d out -o run -- $APP 1 $((1 + ${SLURM_RESTART_COUNT:-0})); \
        test -n \"${SLURM_RESTART_COUNT:-}\" || { touch ready-1; sleep 60; }";
    let script = format!(
        "job=$(batch --requeue --wrap '{job}'); ready 1; sleep 1; \
        scontrol requeue $job
                          until test \"$(squeue -h -j $job -o %t)\" = PD; do sleep 0.1; done; \
                          sleep 3; scontrol update JobId=$job StartTime=now; finish $job"
    );
    on_cluster(case, &script)?;
    assert_eq!(
        (
            case.table("out/run_kernel_trace.csv")?.numbers("Rank"),
            case.launches()?.len()
        ),
        (vec![0, 0, 1, 1], 2)
    );
    Ok(())
}
