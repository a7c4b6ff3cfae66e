//! rocprofv3's JSON.

use crate::reading::{Folder, read, read_in_full};

const TABLES: &str = r#"
    "agents": [
        {"id": {"handle": 8}, "type": 1, "name": "EPYC"},
        {"id": {"handle": 9}, "type": 2, "name": "gfx942", "cu_count": 304, "device_id": 0,
         "mem_banks": [{"width": 8192, "mem_clk_max": 1300}]}],
    "counters": [{"id": {"handle": 5}, "name": "SQ_WAVES"}],
    "strings": {
        "buffer_records": [
            {"kind": "HIP_RUNTIME_API", "operations": ["hipMalloc", "hipLaunchKernel"]},
            {"kind": "MARKER_CORE_API", "operations": ["roctxRangePushA"]},
            {"kind": "MEMORY_COPY", "operations": ["MEMORY_COPY_DEVICE_TO_HOST"]}],
        "marker_api": [{"key": 11, "value": "solve"}]},
    "kernel_symbols": [{"kernel_id": 4, "demangled_kernel_name": "fill()", "arch_vgpr_count": 8}]"#;

const DISPATCH: &str = r#"{
    "thread_id": 71, "stream_id": {"handle": 2}, "correlation_id": {"internal": 12},
    "start_timestamp": 100, "end_timestamp": 150,
    "dispatch_info": {
        "agent_id": {"handle": 9}, "queue_id": {"handle": 1}, "kernel_id": 4, "dispatch_id": 3,
        "private_segment_size": 16, "group_segment_size": 512,
        "workgroup_size": {"x": 64, "y": 1, "z": 1}, "grid_size": {"x": 128, "y": 3, "z": 1}}}"#;

fn counters() -> String {
    let instance = |value: u32| format!(r#"{{"counter_id": {{"handle": 5}}, "value": {value}}}"#);
    format!(
        r#""callback_records": {{"counter_collection": [
            {{"thread_id": 71, "dispatch_data": {DISPATCH}, "records": [{}, {}]}}]}}"#,
        instance(2),
        instance(4)
    )
}

fn traces() -> String {
    let span = |kind: u32, operation: u32, ids: &str, start: u32| {
        format!(
            r#""kind": {kind}, "operation": {operation}, "correlation_id": {{{ids}}},
               "thread_id": 71, "start_timestamp": {start}, "end_timestamp": {}"#,
            start + 10
        )
    };
    format!(
        r#""buffer_records": {{"kernel_dispatch": [{DISPATCH}], "hip_api": [{{{}}}],
           "marker_api": [{{{}}}], "memory_copy": [{{{}, "bytes": 4096,
               "dst_agent_id": {{"handle": 8}}, "src_agent_id": {{"handle": 9}}}}]}}"#,
        span(0, 1, r#""internal": 12, "ancestor": 11"#, 80),
        span(1, 0, r#""internal": 11"#, 80),
        span(2, 0, r#""internal": 13"#, 160),
    )
}

fn document(members: &[&str]) -> String {
    format!(r#"{{"rocprofiler-sdk-tool": [{{{}}}]}}"#, members.join(","))
}

/// A process on `host` that counted one dispatch.
pub fn counted_process(host: &str, [start, end]: [u64; 2]) -> String {
    let metadata = format!(
        r#""metadata": {{"node": {{"hostname": "{host}"}}, "pid": {start}, "command": ["./app"],
           "init_time": {start}, "fini_time": {end}}}"#
    );
    document(&[&metadata, TABLES, &counters()])
}

#[test]
fn records_are_read_whether_their_tables_come_first_or_last() {
    let [first, last] = [
        [TABLES, &traces(), &counters()],
        [&traces(), &counters(), TABLES],
    ]
    .map(|members| read_in_full(&[("7_results.json", &document(&members))]).0);
    insta::assert_snapshot!(first, @r"
    start of process 0
    GPU 0 (gfx942): cu_count=304 mem_clk_max=1300 mem_width=8192
    100..150 fill() x6, id 3, correlation 12, thread 71, stream 2, queue 1, lds 512, scratch 16, vgprs 8 on GPU 0 (gfx942)
    80..90 HIP_RUNTIME_API_EXT hipLaunchKernel, correlation 12, parent 11, thread 71
    80..90 MARKER_CORE_RANGE_API solve, correlation 11, thread 71
    160..170 MEMORY_COPY MEMORY_COPY_DEVICE_TO_HOST, correlation 13, thread 71, bytes 4096 on GPU 0 (gfx942)
    100..150 counters of fill() x6 SQ_WAVES=Some(6.0), id 3, correlation 12, thread 71, queue 1, lds 512, scratch 16, vgprs 8 on GPU 0 (gfx942)
    ");
    assert_eq!(first, last);
}

#[test]
fn only_the_first_pass_s_counters_are_calls() {
    let (items, summary) = read(&[
        ("pass_1/n1/7_results.json", &counted_process("n1", [10, 20])),
        ("pass_2/n1/9_results.json", &counted_process("n1", [30, 40])),
    ])
    .unwrap();
    insta::assert_snapshot!(items, @r"
    start of process 0
    100..150 fill() x6 SQ_WAVES=Some(6.0)
    100..150 counters of fill() x6 SQ_WAVES=Some(6.0)
    end of process 0
    ");
    assert!(summary.is_serialised && summary.command == ["./app"]);
}

#[test]
fn what_is_cut_short_or_damaged_is_stated() {
    let outcome = |text: &str| match Folder::with(&[("a.json", text)]).read("DIR/a.json", false) {
        Ok((_, summary)) => format!(
            "{}: {}",
            summary.totals.dispatches(),
            summary.input_notes[0]
        ),
        Err(error) => error,
    };
    let [first, last] =
        [[TABLES, &traces()], [&traces(), TABLES]].map(|members| document(&members));
    let outcomes = [
        &first[..first.find("hip_api").unwrap()],
        &last[..last.find("hip_api").unwrap()],
        &first.replace(r#""dispatch_id": 3"#, r#""dispatch_id": "three""#),
        &first.replace(r#""start_timestamp": 100"#, r#""start_timestamp": 0"#),
    ];
    insta::assert_snapshot!(outcomes.map(outcome).join("\n"), @r#"
    1: DIR/a.json is cut short, so the records after its last whole one are missing
    DIR/a.json is cut short: it ends before anything in it can be read
    DIR/a.json:17: the JSON cannot be read: invalid type: string "three", expected u64
    1: records whose start or end is 0 or empty add no time: 1 of them, from DIR/a.json:13
    "#);
}

#[test]
fn a_metric_that_is_not_a_number_has_no_value() {
    let text = document(&[
        TABLES,
        &counters().replace(r#""value": 4"#, r#""value": NaN"#),
    ]);
    let (items, _) = read(&[("7_results.json", &text)]).unwrap();
    assert!(
        items.contains("100..150 fill() x6 SQ_WAVES=None"),
        "{items}"
    );
}
