//! Sampling where perf events are forbidden, the launcher is killed or memory is dear.

use std::fs;
use std::process::Command;

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, geteuid};

use super::sampler::{Folded, build, sampler};
use crate::rig::{Case, Run, assert_says, needs_perf_events, skip, wait_for};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        forbidden_perf_events_are_named_before_the_start,
        a_killed_launcher_leaves_its_samples,
        samples_are_kept_without_shared_mappings,
        a_launcher_locks_a_bounded_amount_of_memory_on_a_large_node,
    }
}

fn forbidden_perf_events_are_named_before_the_start(case: &Case) -> Result<()> {
    build(case, "no_perf.c")?;
    let mut command = Command::new(case.path("no_perf"));
    let finished = command
        .arg(&case.built.profiler)
        .args("--cpu-sample -d out -- touch started".split(' '))
        .current_dir(case.path(""))
        .finish()?;
    assert_says(&finished.stderr, "kernel.perf_event_paranoid is");
    assert_eq!(
        (finished.status.code(), case.list("")?),
        (Some(125), vec!["no_perf".to_owned()])
    );
    Ok(())
}

fn a_killed_launcher_leaves_its_samples(case: &Case) -> Result<()> {
    build(case, "split.c")?;
    let has_all = || {
        Some(
            Folded::read(case, "on_cpu").ok()?.weight(&[";compute"]) > 2e8
                && Folded::read(case, "off_cpu").ok()?.weight(&[";main;"]) > 2e8,
        )
    };
    sampler(case, "-- ./split 1 20000").finish_with(|launcher| {
        wait_for("samples", || {
            case.merge("out")
                .finish()
                .ok()
                .and(has_all())
                .filter(|has| *has)
        })?;
        Ok(kill(Pid::from_raw(launcher.id() as i32), Signal::SIGKILL)?)
    })?;
    fs::remove_file(case.path("out/run_on_cpu.folded"))?;
    case.merge("out").succeed()?;
    assert_eq!(has_all(), Some(true));
    Ok(())
}

fn samples_are_kept_without_shared_mappings(case: &Case) -> Result<()> {
    needs_perf_events()?;
    let mut command = case.profiler("", "--cpu-sample --strict -d out -o run -- sleep 0.3")?;
    case.put_out_on("dvs", &mut command)?;
    command.succeed()?;
    assert!(Folded::read(case, "off_cpu")?.weight(&["sleep;"]) > 2e8);
    Ok(())
}

fn a_launcher_locks_a_bounded_amount_of_memory_on_a_large_node(case: &Case) -> Result<()> {
    if !geteuid().is_root() {
        return Err(skip("needs root, who may lock any amount of memory"));
    }
    build(case, "many_cpus_plugin.c")?;
    let mut command = sampler(case, "-- sh -c");
    command
        .arg("grep perf_event /proc/$PPID/maps")
        .env("LD_PRELOAD", case.path("many_cpus_plugin"));
    let length = |line: &str| {
        let [start, end] = [0, 1].map(|index| {
            u64::from_str_radix(line.split(['-', ' ']).nth(index).unwrap(), 16).unwrap()
        });
        end - start
    };
    let buffers = Vec::from_iter(command.succeed()?.stdout.lines().map(length));
    assert!(
        buffers.len() == 384 && buffers.iter().sum::<u64>() <= 128 << 20,
        "{} of {} bytes",
        buffers.len(),
        buffers[0]
    );
    Ok(())
}
