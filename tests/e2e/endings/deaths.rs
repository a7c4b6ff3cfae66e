//! What a process that exits, crashes or is killed leaves in the files.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use anyhow::Result;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::dispatches::TRACED_AND_COUNTED;
use crate::rig::{Case, Finished, Run, assert_says, pid_of, wait_for};
use crate::suite::tests;

tests! {
    on [Rocm7, Rocm63, Sdk] {
        the_last_dispatches_survive_exit_and_exec,
        a_fatal_signal_keeps_what_ended_and_names_what_was_running,
        a_handler_that_raises_again_ends_the_run_as_it_would_unprofiled,
        workers_stopped_with_sigterm_and_then_sigkill_keep_their_dispatches,
        ctrl_c_does_not_wait_for_a_child_that_ignores_it,
        exit_is_bounded_when_a_kernel_never_ends,
        a_gpu_fault_names_its_kernel,
        a_queue_that_cannot_be_wrapped_runs_unrecorded_and_strict_fails_the_run,
        a_killed_launcher_takes_the_application_along_and_merge_has_the_run,
    }
    on [Rocm7] {
        a_killed_script_around_the_program_is_stated,
        a_kill_with_nothing_in_flight_is_stated,
    }
}

/// Checks the files of `processes` of ending.hip that died with a kernel running.
fn assert_kept(case: &Case, said: &str, processes: usize) -> Result<()> {
    let trace = case.table("out/run_kernel_trace.csv")?;
    case.truth()?.check(
        &trace,
        case.table("out/run_counter_collection.csv").ok().as_ref(),
    );
    assert_eq!(trace.rows.len(), 100 * processes);
    assert!(
        said.contains("1 dispatch with no recorded end; in flight: _Z7endlessv"),
        "{said}"
    );
    let run = case.run_json()?;
    assert!(
        run["complete"] == false
            && run["unfinished_dispatches"] == processes
            && run["processes"][0]["finished"] == false
    );
    Ok(())
}

fn the_last_dispatches_survive_exit_and_exec(case: &Case) -> Result<()> {
    for (how, status, dispatches) in [
        ("return", 3, 100),
        ("_exit", 7, 100),
        ("exec", 0, 100),
        ("atexit", 3, 101),
    ] {
        for mode in TRACED_AND_COUNTED {
            let profile = case.check(
                case.profiling("mi300x", mode, &case.app("ending.hip")?, &[&how])?
                    .finish()?,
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

fn a_fatal_signal_keeps_what_ended_and_names_what_was_running(case: &Case) -> Result<()> {
    for (how, signal) in [
        ("kill", Signal::SIGKILL),
        ("abort", Signal::SIGABRT),
        ("segv", Signal::SIGSEGV),
    ] {
        let finished = case
            .profiling(
                "mi300x",
                "--pmc SQ_WAVES --strict",
                &case.app("ending.hip")?,
                &[&how],
            )?
            .finish()?;
        assert_eq!(finished.status.signal(), Some(signal as i32));
        assert_kept(case, &finished.stderr, 1)?;
    }
    Ok(())
}

fn a_handler_that_raises_again_ends_the_run_as_it_would_unprofiled(case: &Case) -> Result<()> {
    let finished = case
        .profiling("mi300x", "", &case.app("ending.hip")?, &[&"reraise"])?
        .finish_with(|child| {
            case.wait_until_ready(1)?;
            Ok(kill(pid_of(child), Signal::SIGTERM)?)
        })?;
    assert_eq!(
        (finished.status.signal(), &*finished.stdout),
        (Some(Signal::SIGTERM as i32), "cleaned up\n")
    );
    assert_kept(case, &finished.stderr, 1)
}

fn workers_stopped_with_sigterm_and_then_sigkill_keep_their_dispatches(case: &Case) -> Result<()> {
    let script = "$0 wait & $0 stubborn & wait";
    let app = case.app("ending.hip")?;
    let finished = case
        .profiling("mi300x", "", "sh".as_ref(), &[&"-c", &script, &app])?
        .finish_with(|_| {
            for worker in case.wait_until_ready(2)? {
                kill(worker, Signal::SIGTERM)?;
                let _ = kill(worker, Signal::SIGKILL);
            }
            Ok(())
        })?;
    assert!(finished.status.success());
    assert_kept(case, &finished.stderr, 2)
}

/// A shell's background commands ignore SIGINT.
fn ctrl_c_does_not_wait_for_a_child_that_ignores_it(case: &Case) -> Result<()> {
    let script = "$0 wait & exec $0 wait";
    let app = case.app("ending.hip")?;
    let finished = case
        .profiling("mi300x", "", "sh".as_ref(), &[&"-c", &script, &app])?
        .finish_with(|child| {
            case.wait_until_ready(2)?;
            Ok(killpg(pid_of(child), Signal::SIGINT)?)
        })?;
    killpg(Pid::from_raw(finished.pid as i32), Signal::SIGKILL)?;
    assert!(
        finished.status.signal() == Some(Signal::SIGINT as i32)
            && finished.stderr.contains("is still running and recording")
    );
    assert_kept(case, &finished.stderr, 2)
}

fn a_killed_script_around_the_program_is_stated(case: &Case) -> Result<()> {
    let script = "$0; kill -SEGV $$";
    let app = case.app("shapes.hip")?;
    let said = case
        .profiling("mi300x", "", "sh".as_ref(), &[&"-c", &script, &app])?
        .finish()?
        .stderr;
    let run = case.run_json()?;
    let report = case.json_of("report", "out")?;
    for text in [
        said,
        run["warnings"].to_string(),
        report["notes"].to_string(),
    ] {
        assert_says(&text, "was killed by SIGSEGV");
    }
    Ok(())
}

fn on_hsa_queue(case: &Case, flags: &str, scenario: &str) -> Result<std::process::Command> {
    case.profiling(
        "mi300x",
        flags,
        &case.app("hsa_queues.cpp")?,
        &[&case.module("gfx942", "first", 1)?, &scenario],
    )
}

fn assert_first_ended_and_second_is_named(case: &Case, finished: &Finished) -> Result<()> {
    assert_eq!(
        case.table("out/run_kernel_trace.csv")?
            .numbers("Grid_Size_X"),
        [7 * 64]
    );
    assert!(
        finished
            .stderr
            .contains("1 dispatch with no recorded end; in flight: first"),
        "{}",
        finished.stderr
    );
    Ok(())
}

fn exit_is_bounded_when_a_kernel_never_ends(case: &Case) -> Result<()> {
    for mode in TRACED_AND_COUNTED {
        assert_first_ended_and_second_is_named(
            case,
            &on_hsa_queue(case, mode, "endless")?.succeed()?,
        )?;
    }
    Ok(())
}

/// ROCr aborts the application.
fn a_gpu_fault_names_its_kernel(case: &Case) -> Result<()> {
    let finished = on_hsa_queue(case, "", "fault")?.finish()?;
    assert_eq!(
        finished.status.signal(),
        Some(Signal::SIGABRT as i32),
        "{}",
        finished.stderr
    );
    assert_first_ended_and_second_is_named(case, &finished)
}

fn a_queue_that_cannot_be_wrapped_runs_unrecorded_and_strict_fails_the_run(
    case: &Case,
) -> Result<()> {
    for (strict, status) in [("", 0), ("--strict", 125)] {
        let flags = format!(
            "{strict} --preload {}",
            case.app("refusing_plugin.c")?.display()
        );
        // Without registration, ROCr starts the refusing tool before it turns to ours.
        let finished = on_hsa_queue(case, &flags, "overlap")?
            .env("ROCPROFILER_REGISTER_ENABLED", "0")
            .finish()?;
        assert_eq!(
            (finished.status.code(), case.truth()?.kernels.len()),
            (Some(status), 2),
            "{}",
            finished.stderr
        );
        assert!(
            finished
                .stderr
                .contains("the kernels of a queue are not recorded: ROCr would not wrap it")
        );
    }
    Ok(())
}

fn a_killed_launcher_takes_the_application_along_and_merge_has_the_run(case: &Case) -> Result<()> {
    let mut application = Vec::new();
    case.profiling(
        "mi300x",
        "--pmc SQ_WAVES",
        &case.app("ending.hip")?,
        &[&"wait"],
    )?
    .finish_with(|child| {
        application = case.wait_until_ready(1)?;
        let running = case.merge("-M out").succeed()?;
        assert!(running.stderr.contains("is still running and recording"));
        assert_kept(case, &running.stderr, 1)?;
        Ok(child.kill()?)
    })?;
    wait_for("the application to die", || {
        fs::read_link(format!("/proc/{}/exe", application[0])).err()
    })?;
    let merged = case.merge("-M out").succeed()?;
    assert!(!merged.stderr.contains("still running"));
    assert_kept(case, &merged.stderr, 1)
}

fn a_kill_with_nothing_in_flight_is_stated(case: &Case) -> Result<()> {
    for (how, is_killed) in [
        ("idle", true),
        ("return", false),
        ("_exit", false),
        ("exec", false),
    ] {
        let finished = case
            .profiling("mi300x", "", &case.app("ending.hip")?, &[&how])?
            .finish()?;
        let report = case.offline("report out").succeed()?.stdout;
        let profile = case.check(finished)?;
        for text in [
            &profile.finished.stderr,
            &profile.run["warnings"].to_string(),
            &report,
        ] {
            assert_eq!(
                text.contains("was killed or crashed"),
                is_killed,
                "{how}: {text}"
            );
        }
    }
    Ok(())
}
