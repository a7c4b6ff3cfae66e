//! Stacks are whole, and each thread has the stack that spawned it.

use std::fs;

use anyhow::Result;

use super::sampler::{Folded, build, sampler};
use crate::rig::{Case, Finished, Run, assert_says};
use crate::suite::tests;

tests! {
    on [NoRocm] alone {
        stacks_are_whole_through_signals_plugins_compiled_code_and_children,
        the_spawn_tree_has_parents_commands_and_stacks,
        the_page_has_the_spawn_tree_and_flame_graphs,
    }
}

fn run_spawner(case: &Case) -> Result<Finished> {
    build(case, "spawner.c")?;
    build(case, "late_plugin.cpp")?;
    let finished = sampler(case, "-- ./spawner ./late_plugin").succeed()?;
    fs::remove_file(format!("/tmp/perf-{}.map", finished.stdout.trim()))?;
    Ok(finished)
}

fn stacks_are_whole_through_signals_plugins_compiled_code_and_children(case: &Case) -> Result<()> {
    let said = run_spawner(case)?.stderr;
    let on = Folded::read(case, "on_cpu")?;
    for pieces in [
        &["spawner;_start;", ";main;start_child;in_child;spin"][..],
        &[
            "spawner;_start;",
            ";main;interrupted;",
            ";[signal];handler;spin",
        ],
        &[
            "spawner;_start;",
            ";main;in_plugin;enter;int late::call<3>(void (*)());spin",
        ],
        &[
            "spawner;_start;",
            ";main;in_compiled_code;py::step:<b>:/a b.py;spin",
        ],
        &["spawner;[truncated];too_deep;too_deep;", ";spin"],
    ] {
        // Each of these places computes for 80 ms.
        assert!(
            (60e6..100e6).contains(&on.weight(pieces)),
            "{pieces:?} in {:?}",
            on.0
        );
    }
    let truncated = case.run_json()?["cpu_samples"]["truncated"]
        .as_u64()
        .unwrap();
    assert!((12..=24).contains(&truncated), "{said}");
    assert_says(&said, &format!("{truncated} truncated; 0 lost"));

    let folded = fs::read(case.path("out/run_on_cpu.folded"))?;
    ["spawner", "late_plugin", "out/run_on_cpu.folded"]
        .iter()
        .try_for_each(|name| fs::remove_file(case.path(name)))?;
    case.merge("out").succeed()?;
    assert_eq!(fs::read(case.path("out/run_on_cpu.folded"))?, folded);
    Ok(())
}

fn the_spawn_tree_has_parents_commands_and_stacks(case: &Case) -> Result<()> {
    let pid = run_spawner(case)?.stdout.trim().to_owned();
    let threads = case.table("out/run_threads.csv")?;
    let ids = threads.column("Thread_Id");
    let own = "./spawner ./late_plugin";
    assert_eq!(
        threads.column("Thread_Name"),
        ["spawner", "a \"starter\"", "true", "spawner"]
    );
    assert_eq!(threads.column("Process_Id"), [&pid, &pid, ids[2], ids[3]]);
    assert_eq!(threads.column("Parent_Thread_Id"), ["", &pid, ids[1], &pid]);
    assert_eq!(
        threads.column("Command"),
        [own, own, "true 'two words'", own]
    );
    let stacks = threads.column("Spawn_Stack");
    let ends = [
        "",
        ";main;pthread_create",
        ";start_program;posix_spawnp",
        ";main;start_child;fork",
    ];
    assert!(
        stacks
            .iter()
            .zip(ends)
            .all(|(stack, end)| stack.ends_with(end) && !stack.contains("truncated")),
        "{stacks:?}"
    );
    assert!(threads.numbers("Start_Timestamp").is_sorted());
    Ok(())
}

fn the_page_has_the_spawn_tree_and_flame_graphs(case: &Case) -> Result<()> {
    build(case, "split.c")?;
    sampler(case, "-- ./split 1 150").succeed()?;
    case.offline("report out --html page.html").succeed()?;
    case.browse("threads.cjs", "page.html")
}
