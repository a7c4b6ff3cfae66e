//! Recording only some of the time.

use std::fs;
use std::io::Write;

use anyhow::Result;
use nix::time::{ClockId, clock_gettime};

use crate::rig::{Case, Run, assert_says, wait_for};

pub const TESTS: &[crate::Test] = crate::tests![
    selected_regions_begin_paused,
    a_pause_with_a_counted_kernel_in_flight_blocks_nothing,
    collection_periods_are_on_one_clock,
    control_switches_a_server_and_merge_gives_the_window,
];

fn workgroups(case: &Case) -> Result<Vec<u64>> {
    Ok(case
        .table("out/run_kernel_trace.csv")?
        .numbers("Grid_Size_X")
        .iter()
        .map(|items| items / 64)
        .collect())
}

fn selected_regions_begin_paused(case: &Case) -> Result<()> {
    for library in case.roctx_libraries()? {
        case.count(
            "mi300x",
            "--selected-regions --kernel-trace --pmc SQ_WAVES --strict",
            "markers.hip",
            &[&library],
        )?;
        assert_eq!(workgroups(case)?, [5]);
        let counters = case.table("out/run_counters.csv")?;
        assert_eq!(
            (counters.column("Kernel_Name"), counters.numbers("SQ_WAVES")),
            (vec!["work"], vec![5])
        );
    }
    Ok(())
}

fn a_pause_with_a_counted_kernel_in_flight_blocks_nothing(case: &Case) -> Result<()> {
    let app = case.app("pausing_marked.hip")?;
    let flags = "--marker-trace --pmc SQ_WAVES --strict";
    let attempts: usize = case.profiling("mi300x", flags, &app, &[])?.succeed()?.stdout.parse()?;
    assert_eq!(
        case.table("out/run_counters.csv")?.numbers("SQ_WAVES"),
        [100_000_000, 3].repeat(attempts)
    );
    assert_eq!(case.truth()?.kernels.len(), 4 * attempts);
    Ok(())
}

/// The second process starts later, and must still keep the first one's periods.
fn collection_periods_are_on_one_clock(case: &Case) -> Result<()> {
    let script = "$0 200 & sleep 0.15; $0 150; wait";
    case.profiling(
        "mi300x",
        "-P 100:100:0 --collection-period-unit msec",
        "sh".as_ref(),
        &[&"-c", &script, &case.app("server.hip")?],
    )?
    .succeed()?;
    let settings: serde_json::Value =
        serde_json::from_slice(&fs::read(case.launches()?[0].join("launch.json"))?)?;
    let [boot, wall] = [ClockId::CLOCK_BOOTTIME, ClockId::CLOCK_REALTIME]
        .map(|clock| std::time::Duration::from(clock_gettime(clock).unwrap()).as_nanos() as u64);
    let origin = settings["pass_started"].as_u64().unwrap() + boot - wall;
    let (recorded, mut truth) =
        (case.table("out/run_kernel_trace.csv")?.numbers("Start_Timestamp"), case.truth()?.kernels);
    truth.sort_by_key(|(ran, ..)| (ran.pid, ran.start));
    let mut checked = [0, 0];
    for pair in truth.windows(2).filter(|pair| pair[0].0.pid == pair[1].0.pid) {
        // It was launched between the end of the one before and its own start.
        let [earliest, latest] = [pair[0].0.end - 1_000_000, pair[1].0.start + 1_000_000]
            .map(|time| (time - origin) / 100_000_000);
        if earliest == latest {
            assert_eq!(recorded.contains(&pair[1].0.start), latest % 2 == 1, "{:?}", pair[1]);
            checked[latest as usize % 2] += 1;
        }
    }
    assert!(checked.iter().all(|count| *count > 10), "{checked:?}");
    Ok(())
}

fn control_switches_a_server_and_merge_gives_the_window(case: &Case) -> Result<()> {
    let control = |action: &str| {
        let mut command = std::process::Command::new(&case.built.profiler);
        command.args(["control", action, "out"]).current_dir(case.path("")).finish()
    };
    case.profiling("mi300x", "--start-paused --hip-runtime-trace", &case.app("server.hip")?, &[])?
        .finish_with(|launcher| {
            let (mut input, mut served) = (launcher.stdin.take().unwrap(), 0);
            let mut serve = |requests: usize| {
                served += requests;
                input.write_all(&vec![b'.'; requests])?;
                wait_for("the server", || {
                    case.list("")
                        .ok()?
                        .iter()
                        .any(|name| name.starts_with(&format!("served-{served}-")))
                        .then_some(())
                })
            };
            serve(2)?;
            assert!(control("start")?.status.success());
            serve(3)?;
            assert_says(&control("stop")?.stderr, "rocprof-rs merge");
            serve(1)?;
            case.merge("out --strict -T").succeed()?;
            assert_eq!(workgroups(case)?, [3, 4, 5]);
            assert_eq!(case.table("out/run_kernel_trace.csv")?.column("Kernel_Name"), ["serve"; 3]);
            assert_eq!(
                case.table("out/run_hip_api_trace.csv")?.column("Function"),
                ["hipLaunchKernel", "hipDeviceSynchronize"].repeat(3)
            );
            control("start")?;
            serve(1)
        })?;
    assert_eq!(workgroups(case)?, [3, 4, 5, 7]);
    assert_says(&control("stop")?.stderr, "no recording is running under out");
    Ok(())
}
