//! The traces of PyTorch's profiler and of the first rocprof.

use crate::reading::{Folder, gzip, read, read_in_full};

const MI300X: &str = r#""deviceProperties": [
    {"id": 0, "name": "", "computeMajor": 9, "computeMinor": 4, "warpSize": 64, "numSms": 304}]"#;

pub fn event(category: &str, name: &str, [start, duration]: [&str; 2], arguments: &str) -> String {
    format!(
        r#"{{"ph": "X", "cat": "{category}", "name": "{name}", "pid": 2, "tid": 77,
            "ts": {start}, "dur": {duration}, "args": {{{arguments}}}}}"#
    )
}

/// `members` follow the events.
pub fn trace(events: &[String], members: &str) -> String {
    format!(r#"{{"traceEvents": [{}], {members}}}"#, events.join(",\n"))
}

#[test]
fn rocm_s_kernels_and_copies_take_their_sizes_from_their_calls() {
    let on_gpu = |id: u32| format!(r#""device": 2, "stream": 3, "correlation": {id}"#);
    let launch = |id: u32| {
        format!(
            r#""correlation": {id}, "grid": [512, 1, 1], "block": [256, 1, 1], "shared memory": 64"#
        )
    };
    let events = [
        event("kernel", "by_item", ["40", "1"], &on_gpu(2)),
        event("kernel", "by_group", ["30.001", "2.5"], &on_gpu(1)),
        event("kernel", "of_graph", ["50", "1"], &on_gpu(3)),
        event(
            "gpu_memcpy",
            "Memcpy HtoD (Host -> Device)",
            ["60", "1"],
            &on_gpu(4),
        ),
        event("gpu_memset", "Memset (Device)", ["70", "1"], &on_gpu(5)),
        event("gpu_user_annotation", "ProfilerStep#1", ["30", "41"], ""),
        event("cpu_op", "aten::mm", ["10", "5"], ""),
        event("cuda_runtime", "hipLaunchKernel", ["11", "1"], &launch(1)),
        event(
            "cuda_runtime",
            "hipExtModuleLaunchKernel",
            ["13", "1"],
            &launch(2),
        ),
        event(
            "cuda_runtime",
            "hipGraphLaunch",
            ["16", "1"],
            r#""correlation": 3"#,
        ),
        event(
            "cuda_runtime",
            "hipMemcpyAsync",
            ["21", "1"],
            r#""correlation": 4, "size": "4096""#,
        ),
        event("user_annotation", "forward", ["10", "5"], ""),
        event("user_annotation", "ProfilerStep#1", ["10", "10"], ""),
    ];
    let members =
        format!(r#"{MI300X}, "distributedInfo": {{"rank": 5}}, "baseTimeNanoseconds": 1000000"#);
    let (items, summary) = read_in_full(&[("a.json", &trace(&events, &members))]);
    insta::assert_snapshot!(items, @r"
    start of process 0, rank 5
    1010000..1020000 MARKER_CORE_RANGE_API ProfilerStep#1, correlation 6, thread 77
    1010000..1015000 MARKER_CORE_RANGE_API forward, correlation 7, parent 6, thread 77
    1011000..1012000 HIP_RUNTIME_API_EXT hipLaunchKernel, correlation 1, parent 7, thread 77
    1013000..1014000 HIP_RUNTIME_API_EXT hipExtModuleLaunchKernel, correlation 2, parent 7, thread 77
    1016000..1017000 HIP_RUNTIME_API_EXT hipGraphLaunch, correlation 3, parent 6, thread 77
    1021000..1022000 HIP_RUNTIME_API_EXT hipMemcpyAsync, correlation 4, thread 77
    GPU 2 of rank 5 (gfx942): cu_count=304 simd_count=1216
    1030001..1032501 by_group x512, id 1, correlation 1, thread 77, stream 3, queue 3, lds 64 on GPU 2 of rank 5 (gfx942)
    1040000..1041000 by_item x2, id 2, correlation 2, thread 77, stream 3, queue 3, lds 64 on GPU 2 of rank 5 (gfx942)
    1050000..1051000 of_graph x0, id 3, correlation 3, thread 77, stream 3, queue 3 on GPU 2 of rank 5 (gfx942)
    1060000..1061000 MEMORY_COPY MEMORY_COPY_HOST_TO_DEVICE, correlation 4, thread 77, bytes 4096 on GPU 2 of rank 5 (gfx942)
    1070000..1071000 MEMORY_COPY MEMORY_COPY_FILL, correlation 5 on GPU 2 of rank 5 (gfx942)
    ");
    assert!(summary.input_notes.is_empty() && !summary.is_serialised);
}

#[test]
fn an_old_trace_of_an_nvidia_gpu_keeps_its_nanoseconds() {
    let shape = r#""grid": [4, 2, 1], "block": [128, 1, 1], "shared memory": 512"#;
    let events = [
        event("Operator", "ProfilerStep#3", ["1712345678901200", "90"], ""),
        event("Kernel", "gemm", ["1712345678901234.567", "0.002"], shape)
            .replace("77", r#""stream 7""#),
        event(
            "Memcpy",
            "Memcpy DtoH (Device -> Pinned)",
            ["1712345678901240", "1"],
            r#""bytes": 8"#,
        ),
        event("Kernel", "lost", ["0", "0"], ""),
    ];
    let gpus = r#""deviceProperties": [
        {"id": 0, "name": "T4", "computeMajor": 7, "computeMinor": 5, "warpSize": 32, "numSms": 40},
        {"id": 2, "name": "H100", "computeMajor": 9, "computeMinor": 0, "warpSize": 32, "numSms": 132}]"#;
    let (items, summary) = read_in_full(&[("a.json", &trace(&events, gpus))]);
    insta::assert_snapshot!(items, @r"
    start of process 0
    1712345678901200000..1712345678901290000 MARKER_CORE_RANGE_API ProfilerStep#3, correlation 1, thread 77
    GPU 2 (sm_90): cu_count=132
    untimed lost x0, id 1, stream 77, queue 77 on GPU 2 (sm_90)
    1712345678901234567..1712345678901234569 gemm x8, id 2, stream 7, queue 7, lds 512 on GPU 2 (sm_90)
    1712345678901240000..1712345678901241000 MEMORY_COPY MEMORY_COPY_DEVICE_TO_HOST, bytes 8 on GPU 2 (sm_90)
    ");
    insta::assert_snapshot!(summary.input_notes.join("\n"), @"events whose start or end is 0 or empty add no time: 1 of them, from DIR/a.json");
}

#[test]
fn a_damaged_event_spoils_no_other() {
    let events = [
        event(
            "gpu_memcpy",
            "Memcpy DtoD",
            ["1", "0"],
            r#""memory bandwidth (GB/s)": inf"#,
        ),
        event("user_annotation", "a\tb", ["2", "1"], ""),
        event("user_annotation", "5\" disk", ["3", "1"], ""),
        event("kernel", "k<\\\"}\\\">", ["4", "1"], ""),
    ];
    let (items, summary) = read(&[("a.json", &trace(&events, MI300X))]).unwrap();
    insta::assert_snapshot!(items, @r#"
    start of process 0
    2000..3000 MARKER_CORE_RANGE_API a b
    1000..1000 MEMORY_COPY MEMORY_COPY_DEVICE_TO_DEVICE
    4000..5000 k<"}"> x0
    end of process 0
    "#);
    insta::assert_snapshot!(summary.input_notes.join("\n"), @"events that are not valid JSON are left out: 1 of them, from DIR/a.json:5");
}

#[test]
fn a_trace_that_is_cut_short_anywhere_says_so() {
    let events = [1, 2].map(|start| event("kernel", "k", [&start.to_string(), "1"], ""));
    let text = trace(&events, MI300X);
    let ends = events.map(|event| text.find(&event).unwrap() + event.len());
    let folder = Folder::with(&[]);
    for length in 1..text.len() {
        folder.write("a.json", &text.as_bytes()[..length]);
        let whole_events = ends.iter().filter(|end| **end <= length).count() as u64;
        let (dispatches, said) = match folder.read("DIR/a.json", false) {
            Ok((_, summary)) => (summary.totals.dispatches(), summary.input_notes.concat()),
            Err(error) => (0, error),
        };
        assert_eq!(dispatches, whole_events, "{length}");
        assert!(said.starts_with("DIR/a.json is cut short"), "{said}");
    }
    // The text is stored as it is, so this leaves out the second event's end.
    let packed = gzip(&text);
    folder.write("a.json.gz", &packed[..ends[1]]);
    let (_, summary) = folder.read("DIR/a.json.gz", false).unwrap();
    assert_eq!(summary.totals.dispatches(), 1);
    assert!(summary.input_notes[0].starts_with("DIR/a.json.gz is cut short"));
}

#[test]
fn a_trace_without_kernels_or_with_full_buffers_says_so() {
    let members = r#""WARNING": ["Exceeded max GPU buffer count (33) - terminating tracing"]"#;
    let (_, summary) = read(&[("a.json", &trace(&[], members))]).unwrap();
    insta::assert_snapshot!(summary.input_notes.join("\n"), @r"
    DIR/a.json lacks events, as its profiler says: Exceeded max GPU buffer count (33) - terminating tracing
    DIR/a.json has no kernels; PyTorch records them with ProfilerActivity.CUDA, also on AMD's GPUs
    ");
}

#[test]
fn other_json_is_refused_with_its_cause() {
    let whole = trace(&[event("kernel", "k", ["1", "1"], "")], MI300X);
    let refusals = [
        r#"{"model": "llama"}"#,
        &trace(
            &[event("clang", "Frontend", ["1", "1"], "")],
            r#""beginningOfTime": 1"#,
        ),
        &format!("{whole}\n{whole}"),
        "{\n\"traceEvents\" [",
        "<html>",
    ]
    .map(|text| {
        Folder::with(&[("a.json", text)])
            .read("DIR/a.json", false)
            .err()
            .unwrap()
    });
    insta::assert_snapshot!(refusals.join("\n"), @r"
    DIR/a.json is neither rocprofv3's JSON nor a trace: it has no `rocprofiler-sdk-tool` and no `traceEvents`
    DIR/a.json has none of the events that PyTorch's profiler or rocprof writes
    DIR/a.json:4: the JSON cannot be read: more follows the end of the document; give each run its own file
    DIR/a.json:2: the JSON cannot be read: there is `[` where `:` belongs
    DIR/a.json:1: the JSON cannot be read: there is `<` where `{` belongs
    ");
}

#[test]
fn the_first_rocprof_s_trace_has_its_times_in_the_arguments() {
    let row = |section: u32, name: &str, [start, end]: [u32; 2], more: &str| {
        format!(
            r#"{{"ph":"X","name":"{name}","pid":{section},"tid":0,"ts":"0","dur":"1",
                "args":{{"BeginNs":"{start}","EndNs":"{end}","pid":"70","tid":"71"{more}}}}}"#
        )
    };
    let on_gpu = r#","dev-id":"2","queue-id":"1""#;
    let events = [
        "{}".to_owned(),
        row(0, "solve", [10, 90], ""),
        row(2, "hipLaunchKernel", [20, 30], ""),
        row(1, "CopyHostToDevice", [31, 39], on_gpu),
        row(8, "relax()", [40, 55], on_gpu),
        row(520, "<barrier packet>", [56, 57], on_gpu),
    ];
    let files = [
        ("results.json", &*trace(&events, r#""otherData": {}"#)),
        (
            "results.stats.csv",
            "Name,Calls,TotalDurationNs\nrelax(),1,15",
        ),
    ];
    insta::assert_snapshot!(read_in_full(&files).0, @r"
    start of process 0
    10..90 MARKER_CORE_RANGE_API solve, correlation 1, thread 71
    20..30 HIP_RUNTIME_API_EXT hipLaunchKernel, parent 1, thread 71
    GPU 2:
    31..39 MEMORY_COPY MEMORY_COPY_HOST_TO_DEVICE on GPU 2
    40..55 relax() x0, id 1, stream 1, queue 1 on GPU 2
    ");
}

#[test]
fn each_spelling_of_a_copy_has_its_direction() {
    for (category, name, direction) in [
        (
            "gpu_memcpy",
            "Memcpy HtoH (Pageable -> Pinned)",
            "HOST_TO_HOST",
        ),
        (
            "gpu_memcpy",
            "Memcpy HtoA (Pageable -> Array)",
            "HOST_TO_DEVICE",
        ),
        (
            "gpu_memcpy",
            "Memcpy PtoP (Device -> Device)",
            "DEVICE_TO_DEVICE",
        ),
        ("gpu_memcpy", "Memcpy ? (? -> ?)", "UNKNOWN_DIRECTION"),
        ("kernel", "MEMORY_COPY_DEVICE_TO_HOST", "DEVICE_TO_HOST"),
        ("Kernel", "CopyHostToDevice", "HOST_TO_DEVICE"),
    ] {
        let text = trace(&[event(category, name, ["1", "1"], "")], MI300X);
        let (items, _) = read(&[("a.json", &text)]).unwrap();
        assert!(
            items.contains(&format!("MEMORY_COPY MEMORY_COPY_{direction}\n")),
            "{name}"
        );
    }
}
