//! rocpd, Perfetto and JSON, against the CSV files of the same run and against rocprofv3's.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::process::Command;

use anyhow::Result;
use rusqlite::Connection;
use serde_json::Value;

use crate::dispatches::on_hsa_queue;
use crate::rig::formats::{Span, json, number, of_json, of_rocpd, perfetto, query, sorted};
use crate::rig::{Case, Row, Run, assert_says, reference};
use crate::traces::marker_texts;

pub const TESTS: &[crate::Test] = crate::tests![
    all_four_formats_hold_the_same_events,
    kernels_that_overlap_on_a_queue_keep_their_own_ends,
    long_and_awkward_kernel_names_stay_whole,
    perfetto_s_counter_and_memory_tracks_rise_and_fall,
    a_trace_without_memory_events_has_no_such_tracks,
    rocpd_has_rocm_7_s_tables_and_views,
    json_has_rocprofv3_s_layout,
    many_streams_in_rocpd_add_to_the_cost_and_do_not_multiply_it,
    many_names_and_a_long_one_cost_little_in_json_and_the_summary,
    the_page_can_go_to_a_pipe_or_a_device,
];

fn kernel_spans(case: &Case) -> Result<Vec<Span>> {
    let trace = case.table("out/run_kernel_trace.csv")?;
    let span = |row: &Row| {
        let [start, end] = ["Start_Timestamp", "End_Timestamp"].map(|name| row.number(name));
        (row.text("Kernel_Name").to_owned(), start, end)
    };
    Ok(sorted(trace.rows.iter().map(span).collect()))
}

fn slices(case: &Case) -> Result<Vec<Span>> {
    Ok(sorted(
        perfetto(case)?
            .slices
            .into_iter()
            .map(|(span, _)| span)
            .collect(),
    ))
}

fn kernels_that_overlap_on_a_queue_keep_their_own_ends(case: &Case) -> Result<()> {
    on_hsa_queue(case, "-f csv pftrace", "staggered")?;
    let spans = kernel_spans(case)?;
    let crosses = |pair: &[Span]| pair[1].1 < pair[0].2 && pair[0].2 < pair[1].2;
    assert!(spans.windows(2).any(crosses), "{spans:?}");
    assert_eq!(slices(case)?, spans);
    Ok(())
}

fn long_and_awkward_kernel_names_stay_whole(case: &Case) -> Result<()> {
    let (long, quoted) = ("T".repeat(5000), "say\"a,b\"");
    let mangled = format!("_Z5scalePDF16_5000{long}");
    for (file, symbol) in [("long.co", &*mangled), ("quoted.co", quoted)] {
        let label = format!("-DLABEL={symbol:?}");
        case.compile_device_code("labelled.hip", &case.path(file), "gfx942", &[&label])?;
    }
    let backend = case.stack.backend();
    let flags = format!("--backend {backend} -f csv rocpd json pftrace -d out -o run --");
    let mut command = case.profiler("mi300x", &flags)?;
    command
        .arg(case.app("reload.hip")?)
        .args(["long.co", &mangled, "quoted.co", quoted]);
    let said = command.succeed()?.stderr;
    assert!(
        said.contains("scale") && said.lines().all(|line| line.len() < 300),
        "{said}"
    );

    let spans = kernel_spans(case)?;
    let names = spans
        .iter()
        .map(|span| &*span.0)
        .filter(|name| !name.contains("rocclr"));
    assert_eq!(
        BTreeSet::from_iter(names),
        [quoted, &format!("scale(_Float16*, {long})")].into()
    );
    let process = &json(case, "out/run_results.json")?["rocprofiler-sdk-tool"][0];
    for others in [of_rocpd(case)?, of_json(process), slices(case)?] {
        assert_eq!(sorted(others), spans);
    }
    Ok(())
}

fn all_four_formats_hold_the_same_events(case: &Case) -> Result<()> {
    let apps = [
        case.app("markers.hip")?,
        case.roctx_libraries()?.remove(0),
        case.app("copies.hip")?,
        case.app("shapes.hip")?,
    ];
    let mut command = case.profiler(
        "mi300x",
        "--sys-trace --pmc SQ_WAVES --strict -f csv rocpd,perfetto JSON -d out -o run -- sh -c",
    )?;
    command.arg("$0 $1 && $2 && $3").args(apps).succeed()?;
    let mut expected: Vec<Span> = Vec::new();
    let files: Vec<String> = case
        .list("out")?
        .into_iter()
        .filter(|name| name.ends_with("_trace.csv"))
        .collect();
    assert_eq!(files.len(), 7);
    for table in files
        .iter()
        .map(|name| case.table(&format!("out/{name}")).unwrap())
    {
        let name = ["Kernel_Name", "Function", "Direction", "Operation"]
            .into_iter()
            .find(|name| table.columns.iter().any(|it| it == name))
            .unwrap();
        expected.extend(table.rows.iter().map(|row| {
            (
                row.text(name).to_owned(),
                row.number("Start_Timestamp"),
                row.number("End_Timestamp"),
            )
        }));
    }
    expected.sort();
    assert!(
        marker_texts()
            .iter()
            .all(|text| expected.iter().any(|(name, ..)| name == text))
    );

    let (trace, processes) = (
        perfetto(case)?,
        json(case, "out/run_results.json")?["rocprofiler-sdk-tool"]
            .as_array()
            .unwrap()
            .clone(),
    );
    let slices = trace.slices.iter().map(|(span, _)| span.clone()).collect();
    for (format, mut spans) in [
        ("rocpd", of_rocpd(case)?),
        ("json", processes.iter().flat_map(of_json).collect()),
        ("perfetto", slices),
    ] {
        spans.sort();
        assert_eq!(
            spans
                .iter()
                .zip(&expected)
                .find(|(one, other)| one != other),
            None,
            "{format}"
        );
        assert_eq!(spans.len(), expected.len(), "{format}");
    }

    let waves: Vec<f64> = case
        .table("out/run_counters.csv")?
        .rows
        .iter()
        .map(|row| row.real("SQ_WAVES"))
        .collect();
    assert_eq!(
        query::<f64>(
            case,
            "SELECT value FROM counters_collection ORDER BY dispatch_id"
        )?,
        waves
    );
    let counted = processes.iter().flat_map(|process| {
        process["callback_records"]["counter_collection"]
            .as_array()
            .unwrap()
    });
    let sum = |record: &Value| {
        record["records"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["value"].as_f64().unwrap())
            .sum::<f64>()
    };
    assert_eq!(counted.map(sum).collect::<Vec<_>>(), waves);

    let starts: HashMap<&Value, &str> = trace
        .slices
        .iter()
        .filter(|((name, ..), _)| name.starts_with("hip"))
        .map(|((name, ..), event)| (&event["flowIds"], &**name))
        .collect();
    for ((name, ..), event) in trace
        .slices
        .iter()
        .filter(|((name, ..), _)| name == "after()" || name.starts_with("MEMORY_COPY"))
    {
        assert!(
            event["flowIds"].is_array()
                && starts[&event["flowIds"]].starts_with(if name == "after()" {
                    "hipLaunchKernel"
                } else {
                    "hipMemcpy"
                })
        );
    }
    Ok(())
}

fn perfetto_s_counter_and_memory_tracks_rise_and_fall(case: &Case) -> Result<()> {
    case.count(
        "mi300x",
        "-r --pmc SQ_WAVES -f csv pftrace",
        "copies.hip",
        &[],
    )?;
    let (trace, counters) = (perfetto(case)?, case.table("out/run_counters.csv")?);
    let pulse = |row: &crate::rig::Row, value: f64| {
        [
            (row.number("Start_Timestamp"), value),
            (row.number("End_Timestamp"), 0.0),
        ]
    };
    assert_eq!(
        trace.counters["GPU 0 SQ_WAVES"],
        counters
            .rows
            .iter()
            .flat_map(|row| pulse(row, row.real("SQ_WAVES")))
            .collect::<Vec<_>>()
    );

    let copies = case.table("out/run_memory_copy_trace.csv")?;
    let uploads: Vec<_> = copies
        .rows
        .iter()
        .step_by(2)
        .flat_map(|row| pulse(row, 4194304.0))
        .collect();
    assert_eq!(
        trace.counters["GPU 0 bytes being copied in"],
        [&[(uploads[0].0, 0.0)], &uploads[..]].concat()
    );

    let (mut held, mut expected) = (HashMap::new(), Vec::new());
    for row in &case.table("out/run_memory_allocation_trace.csv")?.rows {
        let has_changed = match row.text("Agent_Id") {
            "Agent 1" => held
                .insert(row.text("Address"), row.real("Allocation_Size"))
                .is_none(),
            _ => held.remove(row.text("Address")).is_some(),
        };
        expected.extend(
            (has_changed && expected.is_empty()).then(|| (row.number("Start_Timestamp"), 0.0)),
        );
        expected.extend(has_changed.then(|| {
            (
                row.number("End_Timestamp"),
                held.values().fold(0.0, |sum, bytes| sum + bytes),
            )
        }));
    }
    assert!(
        expected
            .windows(2)
            .any(|pair| pair[0].1 - pair[1].1 == 4194304.0)
    );
    assert_eq!(trace.counters["GPU 0 allocated memory"], expected);
    Ok(())
}

fn a_trace_without_memory_events_has_no_such_tracks(case: &Case) -> Result<()> {
    case.count("mi300x", "-f pftrace", "shapes.hip", &[])?;
    assert_eq!(
        case.list("out")?,
        [
            "run.shards",
            "run_kernels.csv",
            "run_results.pftrace",
            "run_run.json"
        ]
    );
    let trace = perfetto(case)?;
    let arguments = trace.slices[4].1["debugAnnotations"]
        .as_array()
        .unwrap()
        .iter();
    let arguments: HashMap<&str, u64> = arguments
        .map(|it| {
            (
                &*trace.arguments[it["nameIid"].as_str().unwrap()],
                number(&it["uintValue"]),
            )
        })
        .collect();
    assert_eq!(
        [
            "grid_x",
            "workgroup_x",
            "LDS_Block_Size",
            "Dynamic_LDS_Bytes"
        ]
        .map(|name| arguments[name]),
        [512, 256, 1536, 2048]
    );
    assert!(trace.counters.is_empty() && arguments["VGPR_Count"] > 0);
    Ok(())
}

fn profile_sample(case: &Case, flags: &str) -> Result<()> {
    case.profiler("mi300x", &format!("{flags} -d out -o run --"))?
        .arg(case.sample()?)
        .succeed()
        .map(drop)
}

fn rocpd_has_rocm_7_s_tables_and_views(case: &Case) -> Result<()> {
    let theirs: Value = serde_json::from_slice(&fs::read(reference(
        "rocprofv3/trace/trace_results.db.dump.json",
    )?)?)?;
    profile_sample(case, "-s -f rocpd")?;
    let suffix =
        query::<String>(case, "SELECT value FROM rocpd_metadata WHERE tag = 'uuid'")?.remove(0);
    let columns = |name: &str| {
        query::<String>(
            case,
            &format!("SELECT name FROM pragma_table_info('{name}')"),
        )
    };
    for (name, table) in theirs["tables"].as_object().unwrap() {
        let expected: Vec<&str> = table["columns"]
            .as_array()
            .unwrap()
            .iter()
            .map(|column| column[0].as_str().unwrap())
            .collect();
        assert_eq!(
            columns(&format!("{}{suffix}", &name[..name.len() - suffix.len()]))?,
            expected
        );
    }
    for (name, view) in theirs["views"].as_object().unwrap() {
        assert_eq!(Value::from(columns(name)?), view["columns"], "{name}");
        let rows = query::<i64>(
            case,
            &format!("SELECT count(*) FROM (SELECT * FROM {name})"),
        )?[0];
        if [
            "processes",
            "samples",
            "kernels",
            "memory_copies",
            "top_kernels",
            "busy",
        ]
        .contains(&name.as_str())
        {
            assert_eq!(rows, view["row_count"], "{name}");
        }
    }
    let (ours, kernels) = (
        Connection::open(case.path("out/run_results.db"))?,
        &theirs["views"]["kernels"],
    );
    for column in "name category duration grid_x workgroup_y lds_size vgpr_count accum_vgpr_count sgpr_count static_lds_size agent_abs_index stream_id".split(' ') {
        let index = kernels["columns"].as_array().unwrap().iter().position(|it| it == column).unwrap();
        let found: String = ours.query_one(&format!("SELECT json_group_array({column}) FROM (SELECT * FROM kernels ORDER BY id)"), [], |row| row.get(0))?;
        assert_eq!(serde_json::from_str::<Value>(&found)?, kernels["rows"].as_array().unwrap().iter().map(|row| row[index].clone()).collect::<Value>());
    }
    Ok(())
}

fn assert_has_keys(ours: &Value, theirs: &Value, path: &str) {
    // Arguments and return values are not recorded.
    for (key, value) in theirs.as_object().into_iter().flatten().filter(|(key, _)| {
        !(key.starts_with("cereal_")
            || path == "hip_api" && ["retval", "stream_id"].contains(&key.as_str()))
    }) {
        assert!(ours.get(key).is_some(), "{path} has no {key}");
        assert_has_keys(&ours[key], value, key);
    }
}

fn json_has_rocprofv3_s_layout(case: &Case) -> Result<()> {
    let read = |name: &str| {
        Ok::<_, anyhow::Error>(
            serde_json::from_slice::<Value>(&fs::read(reference(name)?)?)?["rocprofiler-sdk-tool"]
                [0]
            .take(),
        )
    };
    let (theirs, counted) = (
        read("rocprofv3/trace/trace_results.json")?,
        read("rocprofv3/pmc/pmc_results.json")?,
    );
    profile_sample(case, "-s --stats --pmc SQ_WAVES GRBM_COUNT -f json")?;
    let ours = json(case, "out/run_results.json")?["rocprofiler-sdk-tool"][0].take();
    for key in theirs.as_object().unwrap().keys() {
        assert!(ours.get(key).is_some(), "{key}");
    }
    for agent in 0..2 {
        let mut wanted = theirs["agents"][agent].clone();
        wanted
            .as_object_mut()
            .unwrap()
            .retain(|key, _| key != "uuid" && key != "runtime_visibility");
        assert_has_keys(&ours["agents"][agent], &wanted, "agents");
        for key in [
            "capability",
            "fw_version",
            "workgroup_max_dim",
            "grid_max_size",
            "grid_max_dim",
        ] {
            assert_eq!(ours["agents"][agent][key], wanted[key], "{key}");
        }
    }
    assert_has_keys(&ours["strings"], &theirs["strings"], "strings");
    assert_has_keys(&ours["summary"][0], &theirs["summary"][0], "summary");
    assert_has_keys(&ours["counters"][0], &counted["counters"][0], "counters");
    for (list, records) in theirs["buffer_records"].as_object().unwrap() {
        assert!(ours["buffer_records"][list].is_array(), "{list}");
        assert_has_keys(&ours["buffer_records"][list][0], &records[0], list);
    }
    let values = |process: &Value| {
        let first = process["callback_records"]["counter_collection"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["dispatch_data"]["dispatch_info"]["dispatch_id"] == 1);
        first.unwrap()["records"]
            .as_array()
            .unwrap()
            .iter()
            .map(|record| record["value"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(values(&ours), values(&counted));
    Ok(())
}

/// A shell script, in which `$0` is the profiler. Each process may have 128 MiB, and 30 s of a CPU.
fn capped(case: &Case, script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell
        .arg("-c")
        .arg(format!("ulimit -d 131072; ulimit -t 30; {script}"));
    shell.arg(&case.built.profiler).current_dir(case.path(""));
    shell
}

/// Adds rows to a table of `out/run_results.db`: copies of its first, in which `changes` may use `n`, from 1 to `count`.
fn multiply(case: &Case, table: &str, count: u32, changes: &str) -> Result<()> {
    let suffix =
        query::<String>(case, "SELECT value FROM rocpd_metadata WHERE tag = 'uuid'")?.remove(0);
    Ok(Connection::open(case.path("out/run_results.db"))?.execute_batch(&format!(
        "CREATE TEMP TABLE more AS WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
             SELECT first.*, n FROM (SELECT * FROM rocpd_{table} LIMIT 1) first, numbers;
         UPDATE more SET id = 1000 + n, {changes};
         ALTER TABLE more DROP COLUMN n;
         INSERT INTO rocpd_{table}{suffix} SELECT * FROM more"
    ))?)
}

/// A look at every stream for each row would be a billion looks in each table.
fn many_streams_in_rocpd_add_to_the_cost_and_do_not_multiply_it(case: &Case) -> Result<()> {
    case.count(
        "mi300x",
        "--kernel-trace --memory-copy-trace -f rocpd",
        "copies.hip",
        &[],
    )?;
    // The default stream comes last, and its id is not 0.
    let name = "name = iif(n = 200000, 'Default Stream', 'Stream')";
    multiply(case, "info_stream", 200_000, name)?;
    let suffix =
        query::<String>(case, "SELECT value FROM rocpd_metadata WHERE tag = 'uuid'")?.remove(0);
    Connection::open(case.path("out/run_results.db"))?.execute_batch(&format!(
        "DELETE FROM rocpd_info_stream{suffix} WHERE id < 1000"
    ))?;
    multiply(
        case,
        "kernel_dispatch",
        5000,
        "dispatch_id = 1000 + n, stream_id = 201000 + n",
    )?;
    multiply(case, "memory_copy", 5000, "stream_id = 201000 + n")?;
    capped(case, "$0 merge out/run_results.db -f csv -o again").succeed()?;
    for file in ["again_kernel_trace.csv", "again_memory_copy_trace.csv"] {
        let streams = BTreeSet::from_iter(case.table(file)?.numbers("Stream_Id"));
        assert!(streams.into_iter().eq(0..=5000), "{file}");
    }
    Ok(())
}

fn many_names_and_a_long_one_cost_little_in_json_and_the_summary(case: &Case) -> Result<()> {
    case.count("mi300x", "--kernel-trace -f rocpd", "shapes.hip", &[])?;
    let name = "kernel_name = 'k' || iif(n = 1, hex(zeroblob(50000)), n)";
    multiply(case, "info_kernel_symbol", 20_000, name)?;
    multiply(
        case,
        "kernel_dispatch",
        20_000,
        "dispatch_id = 1000 + n, kernel_id = 1000 + n",
    )?;
    let script =
        "$0 merge out/run_results.db -f json --stats -S --summary-output-file stdout -o again";
    let printed = capped(case, script).succeed()?.stdout;
    let rows = Vec::from_iter(
        printed
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with("| k")),
    );
    let (long, short): (Vec<&str>, Vec<&str>) = rows.iter().partition(|line| line.len() > 200);
    assert_eq!((long.len(), short.len()), (1, 19_999));
    assert_says(
        long[0],
        &format!("| k{} | KERNEL_DISPATCH |", "0".repeat(100_000)),
    );

    let process = &json(case, "again_results.json")?["rocprofiler-sdk-tool"][0];
    let (stats, dispatches) = (&process["summary"][0]["stats"], of_json(process));
    assert_eq!(stats["count"], dispatches.len());
    let mut sums: HashMap<&str, u64> = HashMap::new();
    dispatches
        .iter()
        .for_each(|(name, start, end)| *sums.entry(name).or_default() += end - start);
    let operations = stats["operations"].as_array().unwrap().iter();
    let found = operations.map(|it| (it["key"].as_str().unwrap(), number(&it["value"]["sum"])));
    assert!(sums.len() > 20_000 && HashMap::from_iter(found) == sums);
    Ok(())
}

fn the_page_can_go_to_a_pipe_or_a_device(case: &Case) -> Result<()> {
    case.count("mi300x", "--kernel-trace", "shapes.hip", &[])?;
    case.offline("report out --html page.html").succeed()?;
    let page = fs::read_to_string(case.path("page.html"))?;
    for script in [
        "$0 report out --html /dev/stdout | cat",
        "mkfifo pipe; cat pipe & $0 report out --html pipe >screen; wait",
    ] {
        assert!(capped(case, script).succeed()?.stdout == page, "{script}");
    }
    let full = capped(case, "$0 report out --html /dev/full").finish()?;
    assert_eq!(full.status.code(), Some(125));
    assert_says(
        &full.stderr,
        "cannot write /dev/full: No space left on device",
    );

    // It takes no room on the disk.
    fs::File::create(case.path("data"))?.set_len(1 << 30)?;
    let refused = capped(case, "$0 report out --html data").finish()?;
    assert_says(&refused.stderr, "that file is not a page");
    assert_eq!(fs::metadata(case.path("data"))?.len(), 1 << 30);
    Ok(())
}
