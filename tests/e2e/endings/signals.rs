//! The launcher passes each signal on once, and leaves dispositions as they were.

use std::fs;
use std::io::Write;

use anyhow::Result;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::rig::{Case, Run, pid_of, skip, wait_for};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        each_signal_arrives_once_whoever_it_was_sent_to,
        ctrl_c_on_a_terminal_arrives_once,
        ignored_and_blocked_signals_are_inherited,
    }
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
            kill(pid_of(child), Signal::SIGTERM)?;
            killpg(pid_of(child), Signal::SIGINT)?;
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
