//! Legal programs that a profiler can crash or hang. Each must end as it does unprofiled, with
//! every kernel recorded.

use std::collections::HashSet;
use std::fs;

use anyhow::Result;

use crate::dispatches::TRACED_AND_COUNTED;
use crate::rig::{Case, Run, assert_says, skip};
use crate::suite::tests;

tests! {
    on [Rocm7, Rocm63, Sdk] {
        batches_of_thousands_may_cross_the_ring_s_end,
        many_threads_may_replay_big_graphs_at_once,
        a_graph_may_be_destroyed_as_soon_as_it_is_launched,
        each_kind_of_launch_has_its_stream,
        hip_may_be_called_from_the_top_of_a_fibre_s_stack,
        a_handler_on_rocr_s_thread_may_wait_for_counted_kernels,
        a_constructor_may_wait_for_a_kernel_inside_dlopen,
        the_runtime_may_be_shut_down_and_started_again,
    }
    // The SDK holds later kernels up behind a long one, and has no thread of ours at its gates.
    on [Rocm7, Rocm63] {
        kernels_that_overtake_an_endless_one_are_recorded,
        overtaken_kernels_are_recorded_when_they_end,
        the_application_runs_on_after_the_collector_panics,
    }
    on [Rocm7] {
        a_signal_handler_may_fork_in_the_midst_of_a_range,
        another_tool_may_stand_in_front_of_dlsym,
        hip_s_calls_are_named_in_the_order_of_its_header,
    }
    on [NoRocm] {
        hip_and_the_sdk_are_kept_from_going_round_intercept_queues,
    }
}

fn batches_of_thousands_may_cross_the_ring_s_end(case: &Case) -> Result<()> {
    let app = case.app("hsa_queues.cpp")?;
    let module = case.module("gfx90a", "first", 1)?;
    for flags in TRACED_AND_COUNTED {
        let profile = case.profile("mi210", flags, &app, &[&module, &"crossing"])?;
        assert_eq!(profile.trace.rows.len(), (300 + 1000 + 4096) / 4 * 2);
    }
    Ok(())
}

fn many_threads_may_replay_big_graphs_at_once(case: &Case) -> Result<()> {
    let app = case.app("replays.hip")?;
    let profile = case.profile("mi300x", "", &app, &[&"16", &"1000", &"5"])?;
    let nodes = profile.trace.of_kernel("node");
    assert_eq!(nodes.len(), 16 * 1000 * 5);
    assert!(
        nodes
            .iter()
            .all(|row| row.number("Stream_Id") == row.number("Workgroup_Size_X"))
    );
    Ok(())
}

fn a_graph_may_be_destroyed_as_soon_as_it_is_launched(case: &Case) -> Result<()> {
    let app = case.app("brief_graphs.hip")?;
    for flags in ["", "--hip-trace"] {
        let profile = case.profile("mi300x", flags, &app, &[&"300"])?;
        let kernels = profile.trace.of_kernel("a_kernel");
        assert_eq!(kernels.len(), 4 * 300);
        assert!(kernels.iter().all(|row| row.text("Stream_Id") == "1"));
    }
    let calls = case.table("out/run_hip_api_trace.csv")?;
    let count = |name: &str| {
        calls
            .column("Function")
            .iter()
            .filter(|function| **function == name)
            .count()
    };
    let names = [
        "hipStreamCreate",
        "hipGraphLaunch",
        "hipGraphExecDestroy",
        "__hipPushCallConfiguration",
    ];
    assert_eq!(names.map(count), [1, 300, 300, 4 * 300]);
    Ok(())
}

fn hip_may_be_called_from_the_top_of_a_fibre_s_stack(case: &Case) -> Result<()> {
    let profile = case.profile("mi300x", "--hip-trace", &case.app("fibre.hip")?, &[])?;
    assert_eq!(profile.trace.of_kernel("from_fibre").len(), 1);
    let calls = case.table("out/run_hip_api_trace.csv")?;
    assert!(calls.column("Function").contains(&"hipDeviceSynchronize"));
    Ok(())
}

fn a_constructor_may_wait_for_a_kernel_inside_dlopen(case: &Case) -> Result<()> {
    let app = case.app("dlopen.c")?;
    let plugin = case.app("constructor_plugin.hip")?;
    let module = case.module("gfx942", "first", 1)?;
    let plain = case
        .command("mi300x", &app)?
        .arg(&plugin)
        .env("MODULE", &module)
        .succeed()?;
    for flags in ["", "--pmc SQ_WAVES --kernel-include-regex first"] {
        let mut command = case.profiling("mi300x", flags, &app, &[&plugin])?;
        let profile = case.check(command.env("MODULE", &module).succeed()?)?;
        assert_eq!(profile.finished.stdout, plain.stdout);
        assert_eq!(profile.trace.of_kernel("first").len(), 1);
    }
    Ok(())
}

fn the_runtime_may_be_shut_down_and_started_again(case: &Case) -> Result<()> {
    let app = case.app("restarting_marked.cpp")?;
    let module = case.module("gfx942", "first", 1)?;
    for flags in ["--marker-trace", "--sys-trace --pmc SQ_WAVES"] {
        let mut command = case.profiling("mi300x", flags, &app, &[&module])?;
        let profile = case.check(command.env("VIRTUAL_GPU_DEBUG_FIRMWARE", "1").succeed()?)?;
        assert_eq!(profile.trace.numbers("Grid_Size_X"), [64, 128, 192]);
        let markers = case.table("out/run_marker_api_trace.csv")?;
        assert_eq!(markers.column("Function"), ["left", "around"]);
        assert_says(
            &profile.finished.stderr,
            "the ROCTx range \"left\" was not closed",
        );
        assert_says(&profile.finished.stderr, "from 1 process");
    }
    Ok(())
}

/// The virtual GPU is left out, since its own lookups would go through that tool too.
fn another_tool_may_stand_in_front_of_dlsym(case: &Case) -> Result<()> {
    let mut command = case.offline("--marker-trace --preload");
    command.arg(case.app("lookup_counter_plugin.c")?);
    command
        .args(["--", "/bin/sh", "-c", "exec \"$@\"", "sh"])
        .arg(case.app("marker_only.c")?);
    let mappings = command.arg(&case.roctx_libraries()?[0]).succeed()?.stdout;
    assert_says(&mappings, "lookup_counter_plugin");
    assert_says(&mappings, "librocprof-rs-tool.so");
    Ok(())
}

fn each_kind_of_launch_has_its_stream(case: &Case) -> Result<()> {
    let profile = case.profile("mi300x", "", &case.app("stream_calls.hip")?, &[])?;
    let mut streams = profile.trace.numbers("Stream_Id");
    streams.dedup();
    // HIP may run kernels of its own as it starts. Then come 13 streams, and the two threads' own.
    streams.retain(|stream| *stream != 0);
    assert_eq!(streams, Vec::from_iter(1..=15));
    Ok(())
}

fn a_handler_on_rocr_s_thread_may_wait_for_counted_kernels(case: &Case) -> Result<()> {
    let app = case.app("blocking_callback.cpp")?;
    let module = case.module("gfx942", "first", 1)?;
    let profile = case.profile("mi300x", "--pmc SQ_WAVES", &app, &[&module])?;
    assert_eq!(
        profile.counters.numbers("Counter_Value"),
        Vec::from_iter(1..=21)
    );
    Ok(())
}

fn kernels_that_overtake_an_endless_one_are_recorded(case: &Case) -> Result<()> {
    let app = case.app("hsa_queues.cpp")?;
    let module = case.module("gfx942", "first", 1)?;
    let finished = case
        .profiling("mi300x", "", &app, &[&module, &"overtaking"])?
        .succeed()?;
    let trace = case.table("out/run_kernel_trace.csv")?;
    case.truth()?.check(&trace, None);
    assert_eq!(trace.rows.len(), 1000);
    assert_says(&finished.stderr, "has 1 dispatch with no recorded end");
    Ok(())
}

fn overtaken_kernels_are_recorded_when_they_end(case: &Case) -> Result<()> {
    let app = case.app("hsa_queues.cpp")?;
    let module = case.module("gfx942", "first", 1)?;
    let profile = case.profile("mi300x", "", &app, &[&module, &"overtaken"])?;
    assert_eq!(profile.trace.rows.len(), 3 + 1000);
    Ok(())
}

fn the_application_runs_on_after_the_collector_panics(case: &Case) -> Result<()> {
    let app = case.app("hsa_queues.cpp")?;
    let module = case.module("gfx942", "first", 1)?;
    let flags = format!(
        "--pmc SQ_WAVES --strict --preload {}",
        case.app("sleepless_plugin.c")?.display()
    );
    let finished = case
        .profiling("mi300x", &flags, &app, &[&module, &"paced"])?
        .finish()?;
    assert_eq!(
        (finished.stdout.as_str(), case.truth()?.kernels.len()),
        ("done\n", 400)
    );
    assert_says(
        &finished.stderr,
        "the tool library failed, and the application ran on",
    );
    assert!(!finished.status.success() && case.run_json()?["complete"] == false);
    Ok(())
}

fn a_signal_handler_may_fork_in_the_midst_of_a_range(case: &Case) -> Result<()> {
    let app = case.app("handler_marked.cpp")?;
    case.profiling("mi300x", "--marker-trace", &app, &[])?
        .succeed()?;
    let markers = case.table("out/run_marker_api_trace.csv")?;
    let texts = markers.column("Function");
    assert_eq!(
        HashSet::from_iter(texts.clone()),
        HashSet::from(["pushed", "started"])
    );
    assert_eq!(
        2 * texts.iter().filter(|text| **text == "pushed").count(),
        texts.len()
    );
    Ok(())
}

/// The names are those of the table's entries, so a slip in their order would misname every call
/// after it.
fn hip_s_calls_are_named_in_the_order_of_its_header(case: &Case) -> Result<()> {
    let path = case
        .rocm()
        .runtime
        .root
        .join("include/hip/amd_detail/hip_api_trace.hpp");
    let header = fs::read_to_string(path).map_err(|_| skip("needs HIP's hip_api_trace.hpp"))?;
    let table = header
        .split("struct HipDispatchTable {")
        .nth(1)
        .unwrap_or_default();
    let members = table
        .split("};")
        .next()
        .unwrap_or_default()
        .split_whitespace();
    let theirs: Vec<&str> = members
        .filter_map(|word| word.strip_suffix("_fn;"))
        .collect();

    let app = case.app("shapes.hip")?;
    case.profiling("mi300x", "--hip-runtime-trace -f json", &app, &[])?
        .succeed()?;
    let json: serde_json::Value =
        serde_json::from_slice(&fs::read(case.path("out/run_results.json"))?)?;
    let kinds = json["rocprofiler-sdk-tool"][0]["strings"]["buffer_records"]
        .as_array()
        .unwrap();
    let hip = kinds
        .iter()
        .find(|kind| kind["kind"].to_string().contains("HIP_RUNTIME"))
        .unwrap();
    let ours: Vec<&str> = hip["operations"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|name| name.as_str())
        .collect();
    let shared = theirs.len().min(ours.len());
    assert!(shared > 400);
    assert_eq!(ours[..shared], theirs[..shared]);
    Ok(())
}

fn hip_and_the_sdk_are_kept_from_going_round_intercept_queues(case: &Case) -> Result<()> {
    let doorbell = "DEBUG_CLR_DIRECT_DOORBELL";
    let interposition = "ROCPROFILER_QUEUE_INTERPOSITION";
    let runs = [
        (doorbell, Some("1"), "0\n"),
        (doorbell, None, ""),
        (interposition, Some("true"), "0\n"),
        (interposition, None, "0\n"),
    ];
    for (variable, value, seen) in runs {
        let mut command = case.profiling("mi300x", "", "printenv".as_ref(), &[&variable])?;
        let finished = command
            .envs(value.map(|value| (variable, value)))
            .finish()?;
        assert_eq!(finished.stdout, seen);
        assert_eq!(
            finished.stderr.contains(variable),
            value.is_some(),
            "{}",
            finished.stderr
        );
    }
    Ok(())
}
