//! Calls, markers, copies and allocations.

use std::collections::HashMap;
use std::fs;

use anyhow::Result;

use crate::rig::{Case, Row, Run, assert_says, skip};

pub const TESTS: &[crate::Test] = crate::tests![
    markers_of_either_library_keep_their_text,
    kernels_and_copies_name_the_call_that_launched_them,
    scratch_memory_is_traced_with_its_queue,
    each_of_many_threads_has_all_its_calls,
    calls_survive_a_kill,
    scratch_memory_is_freed_with_its_queue,
    a_host_callback_may_wait_for_a_copy,
];
pub const BACKEND_TESTS: &[crate::Test] = crate::tests![
    libraries_are_traced_through_their_tables_or_named_as_missing,
    roctx_that_is_looked_up_in_a_library_is_traced_and_heeded,
];
pub const LAUNCHER_TESTS: &[crate::Test] = crate::tests![
    only_what_is_asked_for_is_traced,
    ranges_rename_kernels,
    the_summary_keeps_a_renamed_kernel_apart_from_its_range,
    python_s_ctypes_reaches_roctx,
    other_lookups_find_what_they_do_unprofiled,
    two_roctx_libraries_each_keep_their_own_ranges,
    a_range_that_is_never_closed_has_a_row_and_a_warning,
    only_a_library_that_is_loaded_is_named_as_untraced,
    exceptions_and_forks_pass_through_traced_calls
];

pub fn marker_texts() -> [String; 5] {
    [
        "before the runtime",
        "bad \u{fffd} byte",
        "say \"a,b\"\nnext'); DROP TABLE x; --",
        &"x".repeat(1 << 16),
        "across threads",
    ]
    .map(String::from)
}

fn span(row: &Row) -> [u64; 2] {
    [row.number("Start_Timestamp"), row.number("End_Timestamp")]
}

fn markers_of_either_library_keep_their_text(case: &Case) -> Result<()> {
    for library in case.roctx_libraries()? {
        case.count(
            "mi300x",
            "--marker-trace --kernel-trace",
            "markers.hip",
            &[&library],
        )?;
        let markers = case.table("out/run_marker_api_trace.csv")?;
        assert_eq!(markers.column("Function")[..5], marker_texts());
        assert_eq!(
            markers.column("Function")[5..],
            [
                "roctxProfilerPause",
                "roctxProfilerResume",
                "roctxProfilerPause"
            ]
        );
        let ([mark, inner, outer], kernels) = (
            [0, 1, 2].map(|index| span(&markers.rows[index])),
            case.table("out/run_kernel_trace.csv")?,
        );
        assert!(
            mark[0] == mark[1] && [mark[1], outer[0], inner[0], inner[1], outer[1]].is_sorted()
        );
        assert!(markers.numbers("Thread_Id") == markers.numbers("Process_Id"));
        assert_eq!(
            kernels.numbers("Grid_Size_X"),
            [1, 2, 3, 5].map(|workgroups| 64 * workgroups)
        );
        assert_eq!(
            kernels.column("Correlation_Id")[..3],
            [2, 1, 2].map(|index| markers.rows[index].text("Correlation_Id"))
        );
    }
    Ok(())
}

fn ranges_rename_kernels(case: &Case) -> Result<()> {
    case.count(
        "mi300x",
        "--kernel-rename --stats",
        "markers.hip",
        &[&case.roctx_libraries()?[0]],
    )?;
    let [_, inner, outer, ..] = marker_texts();
    assert_eq!(
        case.table("out/run_kernel_trace.csv")?
            .column("Kernel_Name"),
        [&outer, &inner, &outer, "work", "work", "work"]
    );
    assert_eq!(
        case.table("out/run_kernel_stats.csv")?.column("Name"),
        ["work", &outer, &inner]
    );
    Ok(())
}

fn the_summary_keeps_a_renamed_kernel_apart_from_its_range(case: &Case) -> Result<()> {
    let flags = "--marker-trace --kernel-trace --kernel-rename --stats -S --summary-groups NONE";
    let said = case.script("mi300x", flags, "push=solve 1 1 1 pop")?.stderr;
    let rows = said
        .lines()
        .map(|line| Vec::from_iter(line.split('|').map(str::trim)));
    let mut rows = Vec::from_iter(
        rows.filter(|row| row.get(1) == Some(&"solve"))
            .map(|row| [row[2], row[3]]),
    );
    rows.sort();
    assert_eq!(rows, [["KERNEL_DISPATCH", "3"], ["MARKER_API", "1"]]);
    assert_says(&said, "--summary-groups \"NONE\" matches no trace");
    Ok(())
}

fn markers(case: &Case) -> Result<Vec<String>> {
    let table = case.table("out/run_marker_api_trace.csv")?;
    Ok(table
        .column("Function")
        .into_iter()
        .map(str::to_owned)
        .collect())
}

fn roctx_that_is_looked_up_in_a_library_is_traced_and_heeded(case: &Case) -> Result<()> {
    for library in case.roctx_libraries()? {
        let open = format!("open={}", library.display());
        let steps = format!(
            "{open} push=solve 1 start=halo push=inner pop stop pop 2 close {open} mark=again"
        );
        let finished = case.script(
            "mi300x",
            "--marker-trace --kernel-trace --kernel-rename --strict",
            &steps,
        )?;
        assert!(finished.status.success(), "{}", finished.stderr);
        assert_eq!(finished.stdout, "0 1 1 0 ");
        assert_eq!(markers(case)?, ["inner", "halo", "solve", "again"]);
        assert_eq!(
            case.table("out/run_kernel_trace.csv")?
                .column("Kernel_Name"),
            ["solve", "work"]
        );
        // libroctx64 has no functions that pause.
        if library.ends_with("librocprofiler-sdk-roctx.so") {
            case.script(
                "mi300x",
                "--selected-regions",
                &format!("{open} 1 resume 2 pause 3"),
            )?;
            assert_eq!(case.workgroups()?, [2]);
        }
    }
    Ok(())
}

fn python_s_ctypes_reaches_roctx(case: &Case) -> Result<()> {
    let python = xtask::process::which("python3").ok_or_else(|| skip("needs Python"))?;
    let code = "import ctypes, sys; hsa, roctx = map(ctypes.CDLL, sys.argv[1:]); hsa.hsa_init(); \
                roctx.roctxRangePushA(b'step'); roctx.roctxMarkA(b'loss'); roctx.roctxRangePop()";
    let (hsa, roctx) = (
        case.runtime.library("libhsa-runtime64.so").unwrap(),
        case.roctx_libraries()?,
    );
    case.profiling(
        "mi300x",
        "--marker-trace",
        &python,
        &[&"-c", &code, &hsa, &roctx[0]],
    )?
    .succeed()?;
    assert_eq!(markers(case)?, ["loss", "step"]);
    Ok(())
}

fn other_lookups_find_what_they_do_unprofiled(case: &Case) -> Result<()> {
    let (app, plugin) = (case.app("dlopen.c")?, case.app("lookups_plugin.c")?);
    let roctx = &case.roctx_libraries()?[0];
    let plain = case
        .command("", &app)?
        .arg(&plugin)
        .env("ROCTX", roctx)
        .succeed()?
        .stdout;
    assert_says(&plain, &format!("run: {}, no error", plugin.display()));
    assert_says(&plain, "undefined symbol: roctxProfilerPause");
    let mut profiled = case.profiling("", "--marker-trace", &app, &[&plugin])?;
    assert_eq!(profiled.env("ROCTX", roctx).succeed()?.stdout, plain);
    Ok(())
}

/// Both number their ranges from 1, and each counts its own depth. Wheels bring such copies.
fn two_roctx_libraries_each_keep_their_own_ranges(case: &Case) -> Result<()> {
    for copy in ["one.so", "two.so"] {
        fs::copy(&case.roctx_libraries()?[0], case.path(copy))?;
    }
    let steps = "1 open=./one.so start=a push=b open=./two.so start=c push=d pop stop pop stop";
    assert_eq!(
        case.script("mi300x", "--marker-trace", steps)?.stdout,
        "0 0 0 0 "
    );
    assert_eq!(markers(case)?, ["d", "a", "b", "c"]);

    let library = case.roctx_libraries()?[0].display().to_string();
    let steps = format!("1 start=early open={library} stop mark=later");
    case.script("mi300x", "--marker-trace", &steps)?;
    assert_eq!(markers(case)?, ["early", "later"]);
    Ok(())
}

fn a_range_that_is_never_closed_has_a_row_and_a_warning(case: &Case) -> Result<()> {
    for ending in ["", "kill"] {
        let steps = format!(
            "push=main push=setup pop 1 start=halo thread=worker push=step 2 mark=last {ending}"
        );
        let said = case
            .script("mi300x", "--marker-trace -f csv json rocpd pftrace", &steps)?
            .stderr;
        assert_says(
            &said,
            "4 ROCTx ranges were not closed, such as \"main\", \"halo\", \"worker\"",
        );
        assert_eq!(
            markers(case)?,
            ["setup", "last", "step", "worker", "halo", "main"]
        );
        let spans = Vec::from_iter(
            case.table("out/run_marker_api_trace.csv")?
                .rows
                .iter()
                .map(span),
        );
        let (last, end) = (spans[1][1], spans[5][1]);
        assert!(
            spans[2..].iter().all(|it| it[0] < last && it[1] == end) && spans[5][0] <= spans[0][0]
        );
        assert_eq!(end.cmp(&last), ending.is_empty().cmp(&false));
    }
    case.script("mi300x", "--marker-trace", "push=alone 1")?;
    assert_eq!(markers(case)?, ["alone"]);
    Ok(())
}

fn only_a_library_that_is_loaded_is_named_as_untraced(case: &Case) -> Result<()> {
    fs::copy(case.app("lookups_plugin.c")?, case.path("librccl.so.1"))?;
    let rccl = ["there is no trace of RCCL: only the sdk backend sees those calls"];
    for (flags, steps, warnings) in [
        ("-r", "1", &[][..]),
        ("-s", "1", &[]),
        ("--hip-trace", "1", &[]),
        ("-r", "open=./librccl.so.1 1 kill", &rccl),
        ("-r", "1 open=./librccl.so.1", &rccl),
    ] {
        case.script("mi300x", flags, steps)?;
        let run = case.run_json()?;
        let said = run["warnings"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|it| it.as_str());
        assert_eq!(
            Vec::from_iter(said.filter(|it| it.contains("no trace"))),
            warnings,
            "{flags} {steps}"
        );
    }
    Ok(())
}

fn kernels_and_copies_name_the_call_that_launched_them(case: &Case) -> Result<()> {
    case.profile("mi300x", "--sys-trace", &case.app("copies.hip")?, &[])?;
    let hip = case.table("out/run_hip_api_trace.csv")?;
    let calls: HashMap<&str, &Row> = hip
        .rows
        .iter()
        .map(|row| (row.text("Correlation_Id"), row))
        .collect();
    let (kernels, copies) = (
        case.table("out/run_kernel_trace.csv")?,
        case.table("out/run_memory_copy_trace.csv")?,
    );
    assert_eq!(copies.numbers("Bytes"), [4 << 20, 2 << 20].repeat(20));
    assert_eq!(
        copies.column("Direction"),
        ["MEMORY_COPY_HOST_TO_DEVICE", "MEMORY_COPY_DEVICE_TO_HOST"].repeat(20)
    );
    for (pair, kernel) in copies.rows.chunks(2).zip(kernels.of_kernel("after")) {
        assert!(
            [span(&pair[0]), span(kernel), span(&pair[1])]
                .as_flattened()
                .is_sorted(),
            "{pair:?} {kernel:?}"
        );
        for (row, function) in [
            (&pair[0], "hipMemcpyAsync"),
            (kernel, "hipLaunchKernel"),
            (&pair[1], "hipMemcpyAsync"),
        ] {
            let call = calls[row.text("Correlation_Id")];
            assert_eq!(
                (call.text("Function"), row.number("Stream_Id")),
                (function, 1)
            );
            assert!(span(call)[0] < span(row)[1]);
        }
    }
    let memory = case.table("out/run_memory_allocation_trace.csv")?;
    let device = memory
        .rows
        .iter()
        .find(|row| row.text("Agent_Id") == "Agent 1" && row.number("Allocation_Size") == 4 << 20)
        .unwrap();
    assert!(
        memory
            .rows
            .iter()
            .any(|row| row.text("Operation") == "MEMORY_ALLOCATION_FREE"
                && row.text("Address") == device.text("Address"))
    );
    Ok(())
}

fn scratch_memory_is_traced_with_its_queue(case: &Case) -> Result<()> {
    let trace = case
        .profile(
            "mi210",
            "--scratch-memory-trace",
            &case.app("shapes.hip")?,
            &[],
        )?
        .trace;
    let (kernel, scratch) = (
        trace.of_kernel("with_scratch")[0],
        case.table("out/run_scratch_memory_trace.csv")?,
    );
    let first = &scratch.rows[0];
    assert_eq!(
        [
            first.text("Operation"),
            first.text("Agent_Id"),
            first.text("Queue_Id")
        ],
        ["SCRATCH_MEMORY_ALLOC", "Agent 1", kernel.text("Queue_Id")]
    );
    assert!(
        first.number("Allocation_Size") >= kernel.number("Scratch_Size") * 9 * 128
            && span(first)[0] < span(kernel)[0]
    );
    Ok(())
}

fn scratch_memory_is_freed_with_its_queue(case: &Case) -> Result<()> {
    let trace = case
        .profile(
            "mi300x",
            "--scratch-memory-trace",
            &case.app("masked.hip")?,
            &[],
        )?
        .trace;
    let scratch = case.table("out/run_scratch_memory_trace.csv")?;
    // ROCr 6.3 frees a queue's scratch memory without telling tools.
    let is_old = case.runtime.library("libamdhip64.so.6").is_some();
    let last = if is_old {
        "SCRATCH_MEMORY_ALLOC"
    } else {
        "SCRATCH_MEMORY_FREE"
    };
    for kernel in trace.of_kernel("small_scratch") {
        let own = scratch
            .rows
            .iter()
            .filter(|row| row.text("Queue_Id") == kernel.text("Queue_Id"));
        let operations: Vec<_> = own.map(|row| row.text("Operation")).collect();
        assert!(
            operations.contains(&"SCRATCH_MEMORY_ALLOC") && operations.ends_with(&[last]),
            "{operations:?}"
        );
    }
    Ok(())
}

fn a_host_callback_may_wait_for_a_copy(case: &Case) -> Result<()> {
    case.profiling(
        "mi300x",
        "--memory-copy-trace",
        &case.app("callback.hip")?,
        &[],
    )?
    .succeed()?;
    assert_eq!(
        case.table("out/run_memory_copy_trace.csv")?
            .numbers("Bytes"),
        [4 << 20; 4]
    );
    Ok(())
}

fn exceptions_and_forks_pass_through_traced_calls(case: &Case) -> Result<()> {
    case.count(
        "mi300x",
        "--hsa-core-trace --marker-trace --kernel-rename",
        "rough_marked.cpp",
        &[],
    )?;
    assert!(
        case.table("out/run_hsa_api_trace.csv")?
            .column("Function")
            .contains(&"hsa_iterate_agents")
    );
    Ok(())
}

fn each_of_many_threads_has_all_its_calls(case: &Case) -> Result<()> {
    let trace = case
        .profile(
            "mi300x",
            "--hip-trace --hsa-trace",
            &case.app("threads.hip")?,
            &[&"4", &"100"],
        )?
        .trace;
    let hip = case.table("out/run_hip_api_trace.csv")?;
    let launches = hip
        .rows
        .iter()
        .filter(|row| row.text("Function") == "hipLaunchKernel");
    let mut launches: Vec<_> = launches
        .map(|row| (row.number("Correlation_Id"), row.number("Thread_Id")))
        .collect();
    let mut kernels: Vec<_> = trace
        .numbers("Correlation_Id")
        .into_iter()
        .zip(trace.numbers("Thread_Id"))
        .collect();
    launches.sort();
    kernels.sort();
    assert!(kernels.len() > 100 && launches == kernels);
    Ok(())
}

fn calls_survive_a_kill(case: &Case) -> Result<()> {
    case.profiling(
        "mi300x",
        "--hip-runtime-trace",
        &case.app("ending.hip")?,
        &[&"kill"],
    )?
    .finish()?;
    let hip = case.table("out/run_hip_api_trace.csv")?;
    assert_eq!(
        hip.column("Function")
            .iter()
            .filter(|name| **name == "hipLaunchKernel")
            .count(),
        101
    );
    Ok(())
}

fn libraries_are_traced_through_their_tables_or_named_as_missing(case: &Case) -> Result<()> {
    let said = case.count(
        "mi300x",
        "--hip-compiler-trace --rccl-trace --rocjpeg-trace --kokkos-trace",
        "libraries.cpp",
        &[],
    )?;
    assert_eq!(
        case.table("out/run_hip_api_trace.csv")?.column("Function"),
        ["__hipRegisterFatBinary"]
    );
    assert_eq!(
        case.table("out/run_marker_api_trace.csv")?
            .column("Function"),
        ["axpy"]
    );
    assert!(!said.contains("no trace of rocJPEG"), "{said}");
    if case.stack.backend() == "hsa" {
        assert_eq!(
            said.matches("there is no trace of RCCL: only the sdk backend")
                .count(),
            1,
            "{said}"
        );
    } else if said.contains("there is no trace of RCCL") {
        assert_says(&said, "rocprofiler-sdk 0.4");
    } else {
        assert_eq!(
            case.table("out/run_rccl_api_trace.csv")?.column("Function"),
            ["ncclAllReduce"]
        );
    }
    Ok(())
}

fn only_what_is_asked_for_is_traced(case: &Case) -> Result<()> {
    for (flags, kinds) in [
        ("--hip-trace", "hip_api"),
        ("--hsa-amd-trace true --kernel-trace=no", "hsa_api"),
        ("-r", "hip_api kernel memory_allocation memory_copy"),
        (
            "-s --hsa-trace=no --hip-trace off --memory-copy-trace=0",
            "kernel memory_allocation",
        ),
    ] {
        case.count("mi300x", flags, "copies.hip", &[])?;
        let files = case.list("out")?;
        let written: Vec<&str> = files
            .iter()
            .filter_map(|name| name.strip_prefix("run_")?.strip_suffix("_trace.csv"))
            .collect();
        assert_eq!(written.join(" "), kinds, "{flags}");
        fs::remove_dir_all(case.path("out"))?;
    }
    Ok(())
}
