//! What network file systems do differently. A preloaded stand-in does the same under one folder.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::rig::{Case, Finished, Run, assert_says, wait_for};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        ranks_are_recorded_without_shared_mappings_and_merge_later,
        without_shared_mappings_a_process_that_dies_loses_nothing,
        without_shared_mappings_a_job_killed_whole_keeps_what_was_copied_and_states_the_rest,
        without_shared_mappings_a_process_needs_no_launcher_on_its_host,
        control_and_a_merge_during_the_run_work_on_each_kind,
        a_quota_that_is_reported_late_is_a_stated_loss,
        a_header_that_a_full_file_system_refuses_does_not_kill_the_application,
        records_reach_a_file_system_that_needs_msync,
        a_process_that_cannot_create_its_shard_is_named_with_the_cause,
    }
    on [Rocm7] alone {
        a_file_server_hears_little_from_a_long_run_and_a_short_one_leaves_a_small_file,
    }
}

/// Runs a script in which `$0` is rocprof-rs, and `$1 $2 many` launches 20,000 kernels.
fn script(case: &Case, file_system: &str, script: &str) -> Result<Finished> {
    let mut command = case.command("mi300x", "sh".as_ref())?;
    command.args(["-c", script]).arg(&case.built.profiler);
    command
        .arg(case.app("hsa_queues.cpp")?)
        .arg(case.module("gfx942", "first", 1)?);
    case.put_out_on(file_system, &mut command)?;
    command.succeed()
}

fn shard(case: &Case) -> Result<PathBuf> {
    let mut files = fs::read_dir(&case.launches()?[0])?
        .flatten()
        .map(|entry| entry.path());
    files
        .find(|path| {
            path.extension()
                .is_some_and(|extension| extension == "shard")
        })
        .context("there is no shard")
}

/// The spool folders that a launcher has left behind.
fn spools(launcher: u32) -> Vec<PathBuf> {
    let prefix = format!("rocprof-rs-spools-{launcher}-");
    let entries = fs::read_dir("/dev/shm").into_iter().flatten().flatten();
    let own = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    own.map(|entry| entry.path()).collect()
}

fn ranks_are_recorded_without_shared_mappings_and_merge_later(case: &Case) -> Result<()> {
    let ranks = "for r in 0 1; do FLUX_JOB_ID=f FLUX_JOB_SIZE=2 FLUX_TASK_RANK=$r $0 --no-merge \
        -d out -o run -- $1 $2 $3 &
                 set -- $1 $2 overlap; done; wait";
    script(case, "dvs", &format!("set -- $1 $2 many; {ranks}"))?;
    let ranks = case
        .check(case.merge("-M --strict out").succeed()?)?
        .trace
        .numbers("Rank");
    assert_eq!(ranks, [vec![0; 20_000], vec![1; 2]].concat());
    Ok(())
}

fn without_shared_mappings_a_process_that_dies_loses_nothing(case: &Case) -> Result<()> {
    let finished = case.steps("fuse", "", |steps| {
        // A failed exec waits until the first two are recorded.
        steps.send("kernel kernel execv abort")
    })?;
    assert_eq!(finished.status.signal(), Some(Signal::SIGABRT as i32));
    assert_eq!(
        (case.workgroups()?, spools(finished.pid)),
        (vec![1, 2], vec![])
    );
    assert_says(
        &finished.stderr,
        "1 dispatch with no recorded end; in flight: first",
    );
    assert!(
        !finished.stderr.contains("may be missing"),
        "{}",
        finished.stderr
    );
    Ok(())
}

fn without_shared_mappings_a_job_killed_whole_keeps_what_was_copied_and_states_the_rest(
    case: &Case,
) -> Result<()> {
    let finished = case.steps("dvs", "", |steps| {
        steps.take("kernel kernel")?;
        let has_both = || {
            case.merge("out").finish().is_ok()
                && case.workgroups().is_ok_and(|counts| counts == [1, 2])
        };
        wait_for("the copy", || {
            (shard(case).is_err() || has_both()).then_some(())
        })?;
        Ok(killpg(
            Pid::from_raw(steps.launcher.id() as i32),
            Signal::SIGKILL,
        )?)
    })?;
    spools(finished.pid)
        .iter()
        .try_for_each(fs::remove_dir_all)?;
    let merge = || {
        case.merge("out")
            .finish()
            .ok()
            .filter(|merged| !merged.stderr.contains("still running"))
    };
    assert_says(
        &wait_for("the death", merge)?.stderr,
        "its last 200 ms may be missing",
    );
    assert!(case.workgroups()? == [1, 2] && case.run_json()?["complete"] == false);
    Ok(())
}

fn without_shared_mappings_a_process_needs_no_launcher_on_its_host(case: &Case) -> Result<()> {
    let elsewhere = "$0 -M -d out -o run -- env ROCPROF_RS_SPOOLS=/absent $1 $2 overlap";
    case.check(script(case, "fuse", elsewhere)?)?;
    assert_eq!(case.run_json()?["processes"][0]["finished"], true);
    Ok(())
}

fn control_and_a_merge_during_the_run_work_on_each_kind(case: &Case) -> Result<()> {
    for kind in ["dvs", "fuse", "gpfs"] {
        let finished = case.steps(kind, "--start-paused", |steps| {
            for action in ["start", "stop"] {
                steps.take("kernel")?;
                let said = case
                    .offline(&format!("control {action} out"))
                    .succeed()?
                    .stderr;
                assert!(!said.contains("have not switched"), "{kind}: {said}");
            }
            steps.take("kernel")?;
            case.merge("out --strict").succeed()?;
            assert_eq!(case.workgroups()?, [2], "{kind}");
            Ok(())
        })?;
        assert!(finished.status.success() && case.workgroups()? == [2]);
    }
    Ok(())
}

fn a_file_server_hears_little_from_a_long_run_and_a_short_one_leaves_a_small_file(
    case: &Case,
) -> Result<()> {
    let openings = |end: &str| {
        let log = fs::read_to_string(case.path("out.log"))?;
        let pid = &case.run_json()?["processes"][0]["pid"];
        let is_own = |line: &&str| line.starts_with(&format!("{pid} ")) && line.ends_with(end);
        anyhow::Ok(log.lines().filter(is_own).count() as u64)
    };
    script(case, "nfs", "$0 -M -d out -o run --hsa-trace -- $1 $2 many")?;
    let bytes = fs::metadata(shard(case)?)?.len();
    let of_shard = openings(".shard")?;
    // Each opening is a request to the file server. There may be one for a thousand dispatches.
    assert!(
        bytes > 1 << 20 && (1..=20).contains(&of_shard),
        "{of_shard} for {bytes} bytes"
    );
    case.steps("nfs", "", |steps| {
        steps.take("kernel")?;
        std::thread::sleep(std::time::Duration::from_millis(700));
        Ok(())
    })?;
    assert!((1..=2).contains(&openings(" control")?));
    assert!(fs::metadata(shard(case)?)?.len() < 200 << 10);
    Ok(())
}

fn a_quota_that_is_reported_late_is_a_stated_loss(case: &Case) -> Result<()> {
    for (kind, cause) in [
        ("late-close", "Disk quota exceeded"),
        ("late-page", "the file system refused a page"),
    ] {
        let finished = script(case, kind, "$0 -M -d out -o run -- $1 $2 many")?;
        assert_says(
            &finished.stderr,
            &format!("had written may be missing: {cause}"),
        );
        let workgroups = case.workgroups()?;
        assert!((500..20_000).contains(&workgroups.len()) && case.truth()?.kernels.len() == 20_000);
        assert!(
            workgroups
                .iter()
                .zip(0..)
                .all(|(count, index)| *count == 1 + index % 97)
        );
        assert_eq!(case.run_json()?["complete"], false);
    }
    Ok(())
}

fn a_header_that_a_full_file_system_refuses_does_not_kill_the_application(
    case: &Case,
) -> Result<()> {
    let finished = case.steps("", "--marker-trace", |steps| {
        steps.send("kernel bad_header marks _exit")
    })?;
    assert_eq!(finished.status.code(), Some(7), "{}", finished.stderr);
    assert_eq!(case.run_json()?["complete"], false);
    Ok(())
}

fn records_reach_a_file_system_that_needs_msync(case: &Case) -> Result<()> {
    case.check(case.steps("gpfs", "", |steps| steps.send("kernel kernel"))?)?;
    let killed = case.steps("gpfs", "", |steps| steps.send("kernel execv abort"))?;
    assert_says(
        &killed.stderr,
        "1 dispatch with no recorded end; in flight: first",
    );
    Ok(())
}

fn a_process_that_cannot_create_its_shard_is_named_with_the_cause(case: &Case) -> Result<()> {
    let message = "could not create its shard, and is not recorded: Disk quota exceeded";
    let said = script(case, "full", "$0 -d out -o run -- $1 $2 overlap")?.stderr;
    assert!(
        said.contains(message) && !said.contains("LD_PRELOAD"),
        "{said}"
    );
    let one_of_two =
        "$0 -d out -o run -- sh -c '$0 $1 overlap; FILE_SYSTEM=full $0 $1 overlap' $1 $2";
    assert_says(&script(case, "nfs", one_of_two)?.stderr, message);
    assert_eq!(case.run_json()?["complete"], false);
    Ok(())
}
