//! `rocprof-rs report`: what it reads, and its statistics. Also rocpd files as input to
//! `merge`.

use std::fs;

use anyhow::Result;

use crate::rig::{Case, MadeUpKernel, Run, Table, assert_says, input, reference};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        statistics_equal_rocprofv3_s_own,
        statistics_equal_a_calculation_by_hand,
        a_counter_file_without_times_is_read,
        files_of_every_rocprofv3_are_read,
        a_spreadsheet_s_copy_gives_the_same_or_names_the_cause,
    }
    on [Rocm7] {
        a_recording_its_csv_files_and_its_database_agree,
        what_holds_no_one_run_is_refused,
        a_pause_is_not_idle_time,
    }
    on [Sdk] {
        rocprofv3_s_database_becomes_its_csv_files,
    }
}

fn assert_same(ours: &Table, theirs: &Table, columns: &[String]) {
    assert!(!theirs.rows.is_empty());
    columns
        .iter()
        .for_each(|column| assert_eq!(ours.column(column), theirs.column(column), "{column}"));
}

fn statistics_equal_rocprofv3_s_own(case: &Case) -> Result<()> {
    for run in [
        "real-gpus/flydsl-gfx950-flash/discover",
        "rocprofv3/kernel/kernel",
    ] {
        let mut theirs = Table::read(&reference(&format!("{run}_kernel_stats.csv"))?)?;
        let mut ours = Table::parse(
            case.offline("report --format csv")
                .arg(reference(&format!("{run}_kernel_trace.csv"))?)
                .succeed()?
                .stdout
                .as_bytes(),
        )?;
        assert!(ours.columns.starts_with(&theirs.columns));
        assert_eq!(
            ours.column("TotalDurationNs"),
            theirs.column("TotalDurationNs")
        );
        // rocprofv3 leaves the order of equal times to chance.
        [&mut ours, &mut theirs]
            .into_iter()
            .for_each(|table| table.rows.sort_by_key(|row| row.text("Name").to_owned()));
        assert_same(&ours, &theirs, &theirs.columns);
    }

    // A file of statistics is read back with its own figures.
    let real = reference("real-gpus/flydsl-gfx950-flash/discover_kernel_stats.csv")?;
    let ours = case
        .offline("report --format csv")
        .arg(&real)
        .succeed()?
        .stdout;
    let [ours, theirs] = [Table::parse(ours.as_bytes())?, Table::read(&real)?];
    for column in ["Calls", "TotalDurationNs", "AverageNs", "MinNs", "MaxNs"] {
        assert_eq!(ours.column(column)[..5], theirs.column(column)[..5]);
    }
    Ok(())
}

/// Kernel `a` takes 10, 20 and 30 ns, so its sample standard deviation is 10. `b` takes 40 ns.
fn statistics_equal_a_calculation_by_hand(case: &Case) -> Result<()> {
    let mut report = case.offline("report --format csv");
    let printed = report.arg(input("four_kernel_trace.csv")).succeed()?.stdout;
    let table = Table::parse(printed.as_bytes())?;
    assert_eq!(table.column("Name"), ["a", "b"]);
    let columns = [
        "Calls",
        "TotalDurationNs",
        "AverageNs",
        "Percentage",
        "MinNs",
        "MaxNs",
        "StdDev",
    ];
    let figures = |index: usize| columns.map(|column| table.rows[index].real(column));
    assert_eq!(figures(0), [3.0, 60.0, 20.0, 60.0, 10.0, 30.0, 10.0]);
    assert_eq!(figures(1), [1.0, 40.0, 40.0, 40.0, 40.0, 40.0, 0.0]);
    Ok(())
}

/// ROCm 6.2's counter files have no times, and number their agents by node.
fn a_counter_file_without_times_is_read(case: &Case) -> Result<()> {
    let report = case.json_of("report", input("untimed_counter_collection.csv"))?;
    assert_eq!([&report["dispatches"], &report["kernel_time_ns"]], [2, 0]);
    assert_eq!(
        report["kernels"][0]["counters"],
        serde_json::json!({"GRBM_COUNT": 600.0, "SQ_WAVES": 4.0})
    );
    Ok(())
}

fn files_of_every_rocprofv3_are_read(case: &Case) -> Result<()> {
    for (path, file) in [
        ("amd-docs-6.2", "/counter_collection.csv"),
        ("csc-training/kernel_trace.csv", ""),
        ("hipkittens-gfx950", "/hit_rate_counter_collection.csv"),
        (
            "pawsey-pmc",
            "/pmc_1/node_name/2761102_counter_collection.csv",
        ),
        ("pawsey-trace/", "output_kernel_trace.csv"),
    ] {
        let report = case.json_of("report", reference(&format!("real-gpus/{path}"))?)?;
        let table = Table::read(&reference(&format!("real-gpus/{path}{file}"))?)?;
        let has = |column: &str| table.columns.iter().any(|name| name == column);
        let key = if has("Dispatch_Id") {
            "Dispatch_Id"
        } else {
            "Correlation_Id"
        };
        let time = |row: &crate::rig::Row| {
            if has("End_Timestamp") {
                row.number("End_Timestamp") - row.number("Start_Timestamp")
            } else {
                0
            }
        };
        let dispatches: std::collections::HashMap<_, _> = table
            .rows
            .iter()
            .map(|row| (row.text(key), time(row)))
            .collect();
        assert_eq!(
            [&report["dispatches"], &report["kernel_time_ns"]],
            [dispatches.len() as u64, dispatches.values().sum()],
            "{path}"
        );
    }
    Ok(())
}

fn a_recording_its_csv_files_and_its_database_agree(case: &Case) -> Result<()> {
    case.profile_with(
        "mi300x",
        "-r --pmc SQ_WAVES L2CacheHit -f csv rocpd",
        "copies.hip",
        &[],
    )?;
    let whole = case.json_of("report", "out")?;
    assert_eq!(
        [
            &whole["dispatches"],
            &whole["copies"][0]["bytes"],
            &whole["copies"][1]["bytes"]
        ],
        [20, 40 << 20, 80 << 20]
    );
    assert_eq!(whole["kernels"][0]["counters"]["SQ_WAVES"], 1.0);
    for path in [
        "out/run_results.db",
        "out/run_kernel_trace.csv",
        "out/run_counter_collection.csv",
        "out/run",
    ] {
        let report = case.json_of("report", path)?;
        for key in [
            "/kernel_time_ns",
            "/copies",
            "/gpus",
            "/kernels/0/vgprs",
            "/kernels/0/occupancy",
            "/kernels/0/histogram",
            "/kernels/0/counters/SQ_WAVES",
        ] {
            assert_eq!(report.pointer(key), whole.pointer(key), "{key} of {path}");
        }
    }
    case.merge("out/run_results.db -f csv -T -d again -o run")
        .succeed()?;
    for kind in [
        "kernel_trace",
        "counter_collection",
        "kernels",
        "hip_api_trace",
        "memory_copy_trace",
        "memory_allocation_trace",
    ] {
        let first = case.table(&format!("out/run_{kind}.csv"))?;
        assert_same(
            &case.table(&format!("again/run_{kind}.csv"))?,
            &first,
            &first.columns,
        );
    }
    let before = case.list("out")?;
    case.merge("out/run_results.db").succeed()?;
    assert_eq!(case.list("out")?, before);
    Ok(())
}

fn rocprofv3_s_database_becomes_its_csv_files(case: &Case) -> Result<()> {
    let mut command = case.command("mi300x", &case.rocprofv3()?)?;
    command
        .args("--kernel-trace --pmc SQ_WAVES -f csv rocpd -d theirs -o run --".split(' '))
        .arg(case.app("shapes.hip")?)
        .succeed()?;
    case.merge("theirs/run_results.db -f csv -d ours")
        .succeed()?;
    for kind in ["kernel_trace", "counter_collection"] {
        let ours = case.table(&format!("ours/run_{kind}.csv"))?;
        let mut theirs = case.table(&format!("theirs/run_{kind}.csv"))?;
        theirs.rows.sort_by_key(|row| row.number("Dispatch_Id"));
        theirs.columns.retain(|column| column != "Kernel_Id");
        assert_same(&ours, &theirs, &theirs.columns);
        assert_eq!(
            ours.of_kernel("with_lds")[0].number("Static_LDS_Bytes"),
            1200
        );
    }
    Ok(())
}

fn a_spreadsheet_s_copy_gives_the_same_or_names_the_cause(case: &Case) -> Result<()> {
    case.make_up(
        "run",
        &[MadeUpKernel {
            name: "work",
            calls: 3,
            counters: &[("L2CacheHit", 12.5)],
            ..MadeUpKernel::HEALTHY
        }],
    )?;
    let path = case.path("run/run_counter_collection.csv");
    let clean = case.json_of("report", "run")?;
    let text = fs::read_to_string(&path)?;
    let european = text.replace(',', ";").replace('.', ",");
    let utf16 = format!("\u{feff}{}", text.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let copies = [
        format!("\u{feff}{}", european.replace('\n', "\r\n;;;\r\n")),
        format!("sep=;\n{european}"),
        format!("\n{text}\n\n"),
        text.replace('\n', ",,\r"),
    ];
    for bytes in copies.map(String::into_bytes).into_iter().chain([utf16]) {
        fs::write(&path, &bytes)?;
        assert_eq!(
            case.json_of("report", "run")?,
            clean,
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
    let totals = text
        .lines()
        .next()
        .unwrap()
        .split(',')
        .map(|name| match name.contains("_Name") {
            true => "",
            false => "3000",
        });
    fs::write(
        &path,
        format!("{text}{}\n", Vec::from_iter(totals).join(",")),
    )?;
    assert_eq!(case.json_of("report", "run")?["kernels"], clean["kernels"]);
    for command in ["report run --format csv", "diff run run"] {
        assert_says(
            &case.offline(command).succeed()?.stderr,
            "such as totals, are left out: 1 of",
        );
    }
    for (spoilt, cause) in [
        (
            text.replace("1000500000", "1.0005E+09"),
            "run_counter_collection.csv:2: End_Timestamp is \"1.0005E+09\", \
             which a spreadsheet has rounded",
        ),
        (text[..text.len() - 30].to_owned(), ":4: the row has"),
        (text.replace("12.5", "#VALUE!"), "which is not a number"),
        (text.replace("Kernel_Name", "Kernel"), "no Kernel_Name"),
        ("x".repeat(5 << 20), "longer than the limit of 4 MiB"),
    ] {
        fs::write(&path, spoilt)?;
        assert_says(&case.refused_subcommand("report run")?, cause);
    }
    Ok(())
}

fn what_holds_no_one_run_is_refused(case: &Case) -> Result<()> {
    assert_says(
        &case.refused_subcommand("report absent")?,
        "cannot read absent",
    );
    assert_says(
        &case.refused_subcommand("report .")?,
        "there is no recording",
    );
    for name in ["one", "other"] {
        case.profiler("mi300x", &format!("-d out -o {name} --"))?
            .arg(case.app("shapes.hip")?)
            .succeed()?;
    }
    assert_says(
        &case.refused_subcommand("report out")?,
        "holds 2 runs; name one, such as out/one or out/other",
    );
    let finished = case
        .offline("report out/one --html out/one_kernel_trace.csv")
        .finish()?;
    assert!(
        finished.status.code() == Some(2) && case.table("out/one_kernel_trace.csv")?.rows.len() > 5
    );
    Ok(())
}

/// Two programs run with three seconds between them.
fn a_pause_is_not_idle_time(case: &Case) -> Result<()> {
    for (between, is_idle) in [
        ("sleep 3", true),
        ("$1 control stop out; sleep 3; $1 control start out", false),
    ] {
        let script = format!("$0; {between}; $0");
        let app = case.app("shapes.hip")?;
        case.profiling(
            "mi300x",
            "",
            "sh".as_ref(),
            &[&"-c", &script, &app, &case.built.profiler],
        )?
        .succeed()?;
        let idle = case.json_of("report", "out")?["gpus"][0]["idle_ns"].as_f64();
        assert_eq!(idle.unwrap() >= 3e9, is_idle, "{between}");
    }
    Ok(())
}
