//! However the application ends, the launcher ends likewise and what had run is in the files.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;

use anyhow::Result;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::dispatches::MODES;
use crate::rig::{Case, Finished, Run, assert_says, skip, wait_for};

pub const TESTS: &[crate::Test] = crate::tests![
    the_last_dispatches_survive_exit_and_exec,
    a_process_that_goes_on_after_an_ending_is_not_finished,
    a_fatal_signal_keeps_what_ended_and_names_what_was_running,
    a_handler_that_raises_again_ends_the_run_as_it_would_unprofiled,
    workers_stopped_with_sigterm_and_then_sigkill_keep_their_dispatches,
    ctrl_c_does_not_wait_for_a_child_that_ignores_it,
    exit_is_bounded_when_a_kernel_never_ends,
    a_gpu_fault_names_its_kernel,
    a_queue_that_cannot_be_wrapped_runs_unrecorded_and_strict_fails_the_run,
    a_killed_launcher_takes_the_application_along_and_merge_has_the_run,
];

pub const EXEC_TESTS: &[crate::Test] = crate::tests![
    each_exec_passes_its_arguments_on_and_finishes_the_shard,
    no_thread_of_ours_outlasts_both_the_runtime_and_the_main_thread,
    a_pending_cancellation_stops_no_exit_exec_or_marker,
];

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

pub const SIGNAL_TESTS: &[crate::Test] = crate::tests![
    a_killed_script_around_the_program_is_stated,
    a_kill_with_nothing_in_flight_is_stated,
    each_signal_arrives_once_whoever_it_was_sent_to,
    ctrl_c_on_a_terminal_arrives_once,
    ignored_and_blocked_signals_are_inherited,
];

fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id() as i32)
}

/// Checks the files of `processes` of ending.hip that died with a kernel running.
pub fn assert_kept(case: &Case, said: &str, processes: usize) -> Result<()> {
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
        for mode in MODES {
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

/// POSIX makes none of them a cancellation point.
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

/// It would keep the process from ending. The virtual GPU's threads do that, so the process is killed.
fn no_thread_of_ours_outlasts_both_the_runtime_and_the_main_thread(case: &Case) -> Result<()> {
    case.steps("", "", |steps| {
        steps.take("kernel shut_down")?;
        case.merge("out").succeed()?;
        let tasks = format!("/proc/{}/task", case.run_json()?["processes"][0]["pid"]);
        let is_ours = |task: fs::DirEntry| {
            fs::read(task.path().join("comm")).is_ok_and(|it| it == b"rocprof-rs\n")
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
            Ok(kill(pid(child), Signal::SIGTERM)?)
        })?;
    assert_eq!(
        (finished.status.signal(), &*finished.stdout),
        (Some(Signal::SIGTERM as i32), "cleaned up\n")
    );
    assert_kept(case, &finished.stderr, 1)
}

fn workers_stopped_with_sigterm_and_then_sigkill_keep_their_dispatches(case: &Case) -> Result<()> {
    let (script, app) = ("$0 wait & $0 stubborn & wait", case.app("ending.hip")?);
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
    let (script, app) = ("$0 wait & exec $0 wait", case.app("ending.hip")?);
    let finished = case
        .profiling("mi300x", "", "sh".as_ref(), &[&"-c", &script, &app])?
        .finish_with(|child| {
            case.wait_until_ready(2)?;
            Ok(killpg(pid(child), Signal::SIGINT)?)
        })?;
    killpg(Pid::from_raw(finished.pid as i32), Signal::SIGKILL)?;
    assert!(
        finished.status.signal() == Some(Signal::SIGINT as i32)
            && finished.stderr.contains("is still running and recording")
    );
    assert_kept(case, &finished.stderr, 2)
}

fn a_killed_script_around_the_program_is_stated(case: &Case) -> Result<()> {
    let (script, app) = ("$0; kill -SEGV $$", case.app("shapes.hip")?);
    let said = case
        .profiling("mi300x", "", "sh".as_ref(), &[&"-c", &script, &app])?
        .finish()?
        .stderr;
    let (run, report) = (case.run_json()?, case.json_of("report", "out")?);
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
    for mode in MODES {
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
        // So that ROCr starts that tool before it turns to us.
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

fn each_signal_arrives_once_whoever_it_was_sent_to(case: &Case) -> Result<()> {
    let finished = case
        .profiling("", "", &case.app("signals.c")?, &[])?
        .finish_with(|child| {
            wait_for("the application", || {
                case.path("ready").exists().then_some(())
            })?;
            let children =
                || fs::read_to_string(format!("/proc/{0}/task/{0}/children", child.id())).ok();
            let children = wait_for("both children", || {
                children().filter(|list| list.split_whitespace().count() == 2)
            })?;
            kill(pid(child), Signal::SIGTERM)?;
            killpg(pid(child), Signal::SIGINT)?;
            // To each process in turn, as SLURM does.
            for process in [child.id().to_string().as_str()]
                .into_iter()
                .chain(children.split_whitespace())
            {
                kill(Pid::from_raw(process.parse()?), Signal::SIGUSR1)?;
            }
            let realtime = format!("kill -s RTMIN+1 {0}; kill -s RTMIN+1 -- -{0}", child.id());
            std::process::Command::new("bash")
                .args(["-c", &realtime])
                .succeed()?;
            Ok(fs::write(case.path("done"), "")?)
        })?;
    assert_eq!(
        (finished.status.code(), &*finished.stdout),
        (Some(0), "INT 1 USR1 1 TERM 1 RT 2\n")
    );
    Ok(())
}

fn ctrl_c_on_a_terminal_arrives_once(case: &Case) -> Result<()> {
    let terminal =
        xtask::process::which("script").ok_or_else(|| skip("needs script, from util-linux"))?;
    let line = format!(
        "exec '{}' -- '{}'",
        case.built.profiler.display(),
        case.app("signals.c")?.display()
    );
    let finished = case
        .command("", &terminal)?
        .args(["-qec", &line, "/dev/null"])
        .finish_with(|child| {
            wait_for("the application", || {
                case.path("ready").exists().then_some(())
            })?;
            child.stdin.as_ref().unwrap().write_all(b"\x03")?;
            Ok(fs::write(case.path("done"), "")?)
        })?;
    assert!(
        finished.stdout.contains("INT 1 USR1 0 TERM 0 RT 0"),
        "{}",
        finished.stdout
    );
    Ok(())
}

fn ignored_and_blocked_signals_are_inherited(case: &Case) -> Result<()> {
    let state = |through: &[&std::ffi::OsStr]| {
        let mut command = case.command("", "env".as_ref())?;
        command
            .args(["--ignore-signal=PIPE,HUP,CHLD", "--block-signal=USR2"])
            .args(through);
        Ok::<_, anyhow::Error>(
            command
                .args(["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"])
                .succeed()?
                .stdout,
        )
    };
    assert_eq!(
        state(&[case.built.profiler.as_ref(), "--".as_ref()])?,
        state(&[])?
    );
    Ok(())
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
        let (report, profile) = (
            case.offline("report out").succeed()?.stdout,
            case.check(finished)?,
        );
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
