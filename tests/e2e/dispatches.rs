//! Every dispatch appears once, with the right values, however it was launched.
//!
//! `Case::profile` makes the comparison with the log; the tests add what the log cannot know.

use std::collections::{HashMap, HashSet};
use std::process::Command;

use anyhow::Result;

use crate::rig::{Case, Run, skip};
use crate::suite::tests;

tests! {
    on [Rocm7, Rocm63, Sdk, Rocm10] {
        shapes_lds_and_scratch_are_those_of_the_launch,
        cooperative_launches_are_recorded,
    }
    on [Rocm7, Rocm63, Sdk] {
        threads_that_share_queues_keep_their_thread_and_stream,
        eight_gpus_of_two_models_are_told_apart,
        a_hidden_gpu_does_not_renumber_the_others,
        the_host_may_run_far_ahead_across_ring_wraps,
        graph_replays_are_complete,
        batches_of_up_to_a_whole_ring_are_complete,
        a_flood_of_barriers_does_not_stall_the_queue,
        kernels_without_the_barrier_bit_still_overlap_when_traced,
        short_lived_queues_leave_a_small_shard,
        reloaded_code_keeps_its_own_name_and_id,
        the_application_s_own_hip_tracer_works_beside_ours,
        rocrand_s_own_test_is_profiled_completely,
    }
    // The SDK moves the application's signal to a barrier, and allocates for each dispatch.
    on [Rocm7, Rocm63] {
        the_application_reads_true_times_from_its_own_signals,
    }
    on [Rocm7, Rocm63] alone {
        a_dispatch_costs_its_thread_no_allocation_or_system_call,
    }
}

/// Tracing and counting rewrite the packets differently.
pub const TRACED_AND_COUNTED: [&str; 2] = ["", "--pmc SQ_WAVES"];

fn shapes_lds_and_scratch_are_those_of_the_launch(case: &Case) -> Result<()> {
    for gpu in ["mi300x", "mi210"] {
        let profile = case.profile(gpu, "", &case.app("shapes.hip")?, &[])?;
        assert_eq!(profile.finished.stdout, "shapes done\n");
        let shapes: Vec<_> = profile
            .trace
            .of_kernel("plain")
            .iter()
            .map(|row| (row.triple("Grid_Size"), row.triple("Workgroup_Size")))
            .collect();
        assert_eq!(
            shapes,
            [
                ([448, 1, 1], [64, 1, 1]),
                ([195, 1, 1], [65, 1, 1]),
                ([40, 16, 9], [8, 4, 3])
            ]
        );
        let columns = ["Static_LDS_Bytes", "Dynamic_LDS_Bytes", "LDS_Block_Size"];
        let lds: Vec<_> = profile
            .trace
            .of_kernel("with_lds")
            .iter()
            .map(|row| columns.map(|column| row.number(column)))
            .collect();
        assert_eq!(lds, [[1200, 0, 1536], [1200, 2048, 1536]]);
        assert!(profile.trace.of_kernel("with_scratch")[0].number("Scratch_Size") >= 2000);
        assert_eq!(profile.trace.of_kernel("__amd_rocclr_fillBuffer").len(), 1);
        assert!(
            profile
                .trace
                .column("Stream_Id")
                .iter()
                .all(|stream| *stream == "0")
        );
    }
    Ok(())
}

/// HIP has four hardware queues for these twelve streams.
fn threads_that_share_queues_keep_their_thread_and_stream(case: &Case) -> Result<()> {
    for mode in TRACED_AND_COUNTED {
        let profile = case.profile("mi300x", mode, &case.app("threads.hip")?, &[&"12", &"1000"])?;
        let tids: HashMap<&str, &str> = profile
            .finished
            .stdout
            .lines()
            .filter_map(|line| line.split_once(' '))
            .collect();
        assert_eq!(profile.trace.rows.len(), 12_000);
        for row in &profile.trace.rows {
            let thread = row.number("Workgroup_Size_X") / 64 - 1;
            assert_eq!(row.text("Thread_Id"), tids[&*thread.to_string()], "{row:?}");
            assert_eq!(row.number("Stream_Id"), thread + 1, "{row:?}");
        }
    }
    Ok(())
}

fn eight_gpus_of_two_models_are_told_apart(case: &Case) -> Result<()> {
    let gpus = ["mi300x,mi210"; 4].join(",");
    let profile = case.profile(
        &gpus,
        "--pmc SQ_WAVES",
        &case.app("threads.hip")?,
        &[&"8", &"100"],
    )?;
    for row in &profile.trace.rows {
        assert_eq!(
            row.text("Agent_Id"),
            format!("Agent {}", row.number("Workgroup_Size_X") / 64)
        );
    }
    // One kernel name, compiled for two architectures.
    assert_eq!(
        profile
            .trace
            .numbers("Kernel_Id")
            .into_iter()
            .collect::<HashSet<_>>()
            .len(),
        2
    );
    assert_eq!(
        case.table("out/run_agent_info.csv")?.column("Name")[1..],
        ["gfx942", "gfx90a"].repeat(4)
    );
    Ok(())
}

fn a_hidden_gpu_does_not_renumber_the_others(case: &Case) -> Result<()> {
    let mut command = case.profiling(
        "mi210,mi210,mi210",
        "--pmc SQ_WAVES",
        &case.app("shapes.hip")?,
        &[],
    )?;
    let profile = case.check(command.env("ROCR_VISIBLE_DEVICES", "2").succeed()?)?;
    assert!(
        profile
            .trace
            .column("Agent_Id")
            .iter()
            .all(|agent| *agent == "Agent 3")
    );
    assert_eq!(
        case.table("out/run_agent_info.csv")?.column("Product_Name")[1..],
        ["AMD Instinct MI210 (virtual)"; 3]
    );
    Ok(())
}

/// A hardware ring holds at most 16,384 packets.
fn the_host_may_run_far_ahead_across_ring_wraps(case: &Case) -> Result<()> {
    for mode in TRACED_AND_COUNTED {
        let profile = case.profile(
            "mi300x",
            mode,
            &case.app("threads.hip")?,
            &[&"2", &"20000", &"ahead"],
        )?;
        assert_eq!(profile.trace.rows.len(), 40_002);
    }
    Ok(())
}

fn graph_replays_are_complete(case: &Case) -> Result<()> {
    for mode in TRACED_AND_COUNTED {
        let profile = case.profile("mi300x", mode, &case.app("graph.hip")?, &[&"5000", &"10"])?;
        let nodes = profile.trace.of_kernel("node");
        let expected = (0..50_000).map(|index| 64 * (1 + index % 50));
        assert!(
            nodes
                .iter()
                .map(|row| row.number("Grid_Size_X"))
                .eq(expected)
        );
        assert!(nodes.iter().all(|row| row.text("Stream_Id") == "1"));
    }
    Ok(())
}

pub fn on_hsa_queue(case: &Case, mode: &str, scenario: &str) -> Result<crate::rig::Profile> {
    case.profile(
        "mi300x",
        mode,
        &case.app("hsa_queues.cpp")?,
        &[&case.module("gfx942", "first", 1)?, &scenario],
    )
}

fn batches_of_up_to_a_whole_ring_are_complete(case: &Case) -> Result<()> {
    for mode in TRACED_AND_COUNTED {
        let submitted: usize = (0..100).map(|round| 1 + round * 7 % 64).sum();
        assert_eq!(
            on_hsa_queue(case, mode, "batches")?.trace.rows.len(),
            submitted
        );
    }
    Ok(())
}

fn a_flood_of_barriers_does_not_stall_the_queue(case: &Case) -> Result<()> {
    for mode in TRACED_AND_COUNTED {
        assert_eq!(on_hsa_queue(case, mode, "barriers")?.trace.rows.len(), 5);
    }
    Ok(())
}

fn kernels_without_the_barrier_bit_still_overlap_when_traced(case: &Case) -> Result<()> {
    for (mode, overlaps) in TRACED_AND_COUNTED.into_iter().zip([true, false]) {
        let trace = on_hsa_queue(case, mode, "overlap")?.trace;
        assert_eq!(
            trace.numbers("Start_Timestamp")[1] < trace.numbers("End_Timestamp")[0],
            overlaps
        );
    }
    Ok(())
}

fn the_application_reads_true_times_from_its_own_signals(case: &Case) -> Result<()> {
    for mode in TRACED_AND_COUNTED {
        let profile = on_hsa_queue(case, mode, "times")?;
        let seen: Vec<&str> = profile.finished.stdout.lines().collect();
        let ran: Vec<String> = profile
            .truth
            .kernels
            .iter()
            .map(|(ran, ..)| format!("{} {}", ran.start, ran.end))
            .collect();
        assert_eq!(seen[..20], ran);
        let barrier_start: u64 = seen[20].split(' ').next().unwrap().parse()?;
        assert!(
            barrier_start >= profile.truth.kernels[19].0.end,
            "the barrier has the last kernel's times"
        );
    }
    Ok(())
}

fn short_lived_queues_leave_a_small_shard(case: &Case) -> Result<()> {
    assert_eq!(
        on_hsa_queue(case, "--pmc SQ_WAVES", "queues")?
            .trace
            .rows
            .len(),
        200
    );
    let launch = case.launches()?.remove(0);
    let bytes: u64 = std::fs::read_dir(launch)?
        .map(|entry| entry.unwrap().metadata().unwrap().len())
        .sum();
    // Two new lanes for each queue would take 6 MB.
    assert!(bytes < 1 << 20, "{bytes} bytes");
    Ok(())
}

/// Two of the three modules have a kernel of one name and different code.
fn reloaded_code_keeps_its_own_name_and_id(case: &Case) -> Result<()> {
    let [small, other, large] = [("first", 1), ("second", 1), ("first", 500)]
        .map(|(name, words)| case.module("gfx942", name, words));
    let profile = case.profile(
        "mi300x",
        "",
        &case.app("reload.hip")?,
        &[&small?, &"first", &other?, &"second", &large?, &"first"],
    )?;
    let launched = profile
        .trace
        .rows
        .iter()
        .filter(|row| !row.text("Kernel_Name").contains("rocclr"));
    let kinds: HashSet<_> = launched
        .map(|row| {
            (
                row.number("Grid_Size_X") / 64,
                row.text("Kernel_Name"),
                row.number("Static_LDS_Bytes"),
                row.number("Kernel_Id"),
            )
        })
        .collect();
    let without_id: HashSet<_> = kinds
        .iter()
        .map(|(groups, name, lds, _)| (*groups, *name, *lds))
        .collect();
    assert_eq!(
        without_id,
        HashSet::from([
            (1, "first.kd", 4),
            (3, "second.kd", 4),
            (5, "first.kd", 2000)
        ])
    );
    assert_eq!(
        (
            kinds.len(),
            kinds
                .iter()
                .map(|kind| kind.3)
                .collect::<HashSet<_>>()
                .len()
        ),
        (3, 3)
    );
    Ok(())
}

fn cooperative_launches_are_recorded(case: &Case) -> Result<()> {
    for mode in TRACED_AND_COUNTED {
        let profile = case.profile("mi300x", mode, &case.app("cooperative.hip")?, &[])?;
        assert_eq!(profile.trace.of_kernel("together").len(), 3);
    }
    Ok(())
}

fn a_dispatch_costs_its_thread_no_allocation_or_system_call(case: &Case) -> Result<()> {
    for mode in TRACED_AND_COUNTED {
        let finished = case
            .profiling(
                "mi300x",
                mode,
                &case.app("hot_path.cpp")?,
                &[&case.module("gfx942", "first", 1)?],
            )?
            .finish()?;
        if finished.status.code() == Some(77) {
            return Err(skip("needs Linux 5.11 to count system calls"));
        }
        let profile = case.check(finished)?;
        // The first dispatch looks its kernel up, and a starved collector leaves work to the
        // thread.
        let counts: Vec<u32> = profile
            .finished
            .stdout
            .split_whitespace()
            .map(|count| count.parse().unwrap())
            .collect();
        assert!(
            counts.len() == 2 && counts.iter().all(|count| (1..2000).contains(count)),
            "of 20,000: {counts:?}"
        );
    }
    Ok(())
}

fn rocrand_s_own_test_is_profiled_completely(case: &Case) -> Result<()> {
    if case.runtime().library("libamdhip64.so.7").is_none() || !case.rocm().from_debian {
        return Err(skip("Debian's rocRAND needs Debian's ROCm 7"));
    }
    let (program, libraries) = xtask::debian::rocrand_test()?;
    let mut command = case.profiling("mi210", "--pmc SQ_WAVES", &program, &[])?;
    command.env(
        "LD_LIBRARY_PATH",
        std::env::join_paths(case.runtime().library_path.iter().chain([&libraries]))?,
    );
    let profile = case.check(command.succeed()?)?;
    assert!(profile.finished.stdout.contains("[  PASSED  ]"));
    let kernels: HashSet<_> = profile.trace.column("Kernel_Name").into_iter().collect();
    assert!(kernels.len() > 20, "{kernels:?}");

    // rocprofv3 demangles with libstdc++, whose demangler `c++filt` shares.
    let symbols = profile.trace.column("Kernel_Name");
    let gnu = Command::new("c++filt")
        .arg("--no-verbose")
        .args(symbols.iter().map(|symbol| symbol.trim_end_matches(".kd")))
        .succeed()?;
    case.merge("out -d demangled").succeed()?;
    let demangled = case.table("demangled/run_kernel_trace.csv")?;
    assert_eq!(
        demangled.column("Kernel_Name"),
        Vec::from_iter(gnu.stdout.lines())
    );
    Ok(())
}

fn the_application_s_own_hip_tracer_works_beside_ours(case: &Case) -> Result<()> {
    let profile = case.profile("mi300x", "", &case.app("tracer.hip")?, &[])?;
    assert_eq!(profile.finished.stdout, "3\n");
    assert_eq!(profile.trace.column("Stream_Id"), ["1"; 6]);
    let traced = case.profile(
        "mi300x",
        "--hip-runtime-trace",
        &case.app("tracer.hip")?,
        &[],
    )?;
    let calls = case.table("out/run_hip_api_trace.csv")?;
    let launches = calls
        .column("Function")
        .into_iter()
        .filter(|function| *function == "hipLaunchKernel");
    assert_eq!(
        (traced.finished.stdout.as_str(), launches.count()),
        ("3\n", 6)
    );
    Ok(())
}
