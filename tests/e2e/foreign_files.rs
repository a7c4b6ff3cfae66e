//! CSV files that have been through other hands give the clean file's report, or a message that
//! names the line.

use std::fs;

use anyhow::Result;
use serde_json::Value;

use crate::rig::{Case, MadeUpKernel, Run, assert_says};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        titles_joins_repeats_and_no_break_spaces_change_no_figure,
        a_mark_between_digits_is_read_as_the_file_uses_it,
        a_time_that_cannot_be_true_is_left_out_by_its_line,
        a_file_of_statistics_gives_its_own_figures,
        the_first_rocprof_s_file_is_read,
    }
}

const COUNTED: &str = "run/run_counter_collection.csv";
const TRACE: &str = "run/run_kernel_trace.csv";

fn report_of(case: &Case, file: &str, text: impl AsRef<[u8]>) -> Result<Value> {
    fs::write(case.path(file), text)?;
    case.json_of("report", file)
}

fn titles_joins_repeats_and_no_break_spaces_change_no_figure(case: &Case) -> Result<()> {
    let counters = &[("SQ_WAVES", 1216.0), ("L2CacheHit", 12.5)];
    case.make_up(
        "run",
        &[MadeUpKernel {
            name: "void k(int, int)",
            calls: 3,
            counters,
            ..MadeUpKernel::HEALTHY
        }],
    )?;
    let text = fs::read_to_string(case.path(COUNTED))?;
    let clean = case.json_of("report", COUNTED)?;
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let reordered = |order: &[usize]| String::from_iter(order.iter().map(|index| lines[*index]));
    for copy in [
        format!("Kernels of run 7, by Kernel_Name and time\nExported;;\n\n{text}"),
        text.replace(' ', "\u{a0}")
            .replace(",SQ_WAVES,", ",SQ_WAVES\u{a0},\u{a0}"),
        format!(
            "{}\u{feff}{}",
            reordered(&[0, 1, 2]),
            reordered(&[0, 3, 4, 5, 6])
        ),
        format!(
            "Rank 0\n{}Rank 1, later\n{}",
            reordered(&[0, 1, 2]),
            reordered(&[0, 3, 4, 5, 6])
        ),
        reordered(&[0, 1, 3, 5, 2, 4, 6]),
    ] {
        assert_eq!(report_of(case, COUNTED, &copy)?, clean, "{copy}");
    }
    let twice = report_of(case, COUNTED, reordered(&[0, 1, 2, 3, 4, 5, 6, 1, 2]))?;
    assert_eq!(twice["kernels"], clean["kernels"]);
    assert_says(
        &twice["notes"].to_string(),
        &format!("are left out: 2 of them, from {COUNTED}:8"),
    );

    fs::write(
        case.path(COUNTED),
        format!("{text}Kernel_Name,Start_Timestamp\n"),
    )?;
    assert_says(
        &case.refused_subcommand("report run")?,
        ":8: a header with other columns begins here",
    );

    let indexed = reordered(&[1, 2, 3, 4, 5, 6, 1, 2]);
    let indexed = indexed
        .lines()
        .enumerate()
        .map(|(index, line)| format!("{index},{line}\n"));
    let indexed = format!(",{}{}", lines[0], String::from_iter(indexed));
    assert_eq!(
        report_of(case, COUNTED, indexed)?["kernels"],
        clean["kernels"]
    );
    for (copy, cause) in [
        (
            reordered(&[1, 2, 0, 3]),
            "line 1 is a row, and comes before the header",
        ),
        (
            text.replace("1216", "many").replace('\n', "\r\n"),
            ":2: Counter_Value is \"many\"",
        ),
        (format!("{text}the end\n"), ":8: the row has 1 fields"),
    ] {
        fs::write(case.path(COUNTED), copy)?;
        assert_says(&case.refused_subcommand("report run")?, cause);
    }
    Ok(())
}

fn a_mark_between_digits_is_read_as_the_file_uses_it(case: &Case) -> Result<()> {
    let file = |separator: &str, values: [&str; 2]| {
        let rows = [
            "Dispatch_Id|Kernel_Name|Grid_Size|Counter_Name|Counter_Value",
            "1|k|64|A|\"{0}\"",
            "1|k|64|B|\"{1}\"",
        ];
        rows.join("\n")
            .replace('|', separator)
            .replace("{0}", values[0])
            .replace("{1}", values[1])
    };
    for (separator, values, first) in [
        (",", ["1,216", "3"], 1216.0),
        (",", ["1.216", "3"], 1.216),
        (",", ["1,216", "0,5"], 1.216),
        (";", ["1,216", "0.5"], 1216.0),
        (";", ["1.216", "12,5"], 1216.0),
        (";", ["1,216", "1.000.000"], 1.216),
    ] {
        let report = report_of(case, "counters.csv", file(separator, values))?;
        assert_eq!(
            report["kernels"][0]["counters"]["A"], first,
            "{separator} {values:?}"
        );
    }
    fs::write(case.path("counters.csv"), file(";", ["1,216", "3"]))?;
    assert_says(
        &case.refused_subcommand("report counters.csv")?,
        "counters.csv:2: Counter_Value is \"1,216\", and no other number shows",
    );
    Ok(())
}

fn a_time_that_cannot_be_true_is_left_out_by_its_line(case: &Case) -> Result<()> {
    case.make_up(
        "run",
        &[MadeUpKernel {
            calls: 4,
            nanoseconds: 2000,
            gap: 1000,
            ..MadeUpKernel::HEALTHY
        }],
    )?;
    let text = fs::read_to_string(case.path(TRACE))?;
    for (start, flaw) in [
        ("0", "is 0 or empty"),
        ("", "is 0 or empty"),
        ("1000009000", "end before they start"),
    ] {
        let report = report_of(case, TRACE, text.replace("1000003000", start))?;
        assert_eq!(
            [
                &report["dispatches"],
                &report["kernel_time_ns"],
                &report["kernels"][0]["min_ns"]
            ],
            [4, 6000, 2000]
        );
        let said = case.offline("report run").succeed()?.stdout;
        assert_says(
            &said,
            &format!("{flaw} add no time: 1 of them, from {TRACE}:3"),
        );
    }
    let endless = text.replace("1000005000", &u64::MAX.to_string());
    let from_boot = text.replace("1000003000,1000005000", "1,1613260291310");
    for copy in [endless, from_boot] {
        let report = report_of(case, TRACE, copy)?;
        assert_eq!(report["kernel_time_ns"], 6000);
        assert_says(&report["notes"].to_string(), "cannot be a time since boot");
    }
    Ok(())
}

fn a_file_of_statistics_gives_its_own_figures(case: &Case) -> Result<()> {
    case.make_up("run", &[MadeUpKernel::HEALTHY])?;
    let header = "Name,Calls,TotalDurationNs,AverageNs,Percentage,MinNs,MaxNs,StdDev";
    let report = report_of(
        case,
        "run/run_kernel_stats.csv",
        format!("{header}\nown,3,60,20,100,10,30,10\nTotal,3,60,,,,,"),
    )?;
    assert_eq!(report["kernels"].as_array().unwrap().len(), 1);
    fs::copy(
        case.path("run/run_kernel_stats.csv"),
        case.path("before.csv"),
    )?;
    assert_eq!(
        case.json_of("report", "before.csv")?["kernels"],
        report["kernels"]
    );
    let kernel = &report["kernels"][0];
    assert!(
        kernel["name"] == "own" && kernel["calls"] == 3 && kernel["stddev_ns"] == 10.0,
        "{kernel}"
    );
    assert!(kernel["lds_bytes"].is_null());
    let said = case
        .offline("report run/run_agent_info.csv")
        .succeed()?
        .stdout;
    assert_says(
        &said,
        &format!("run_agent_info.csv has no dispatches, so this is the report of {TRACE}"),
    );

    Ok(())
}

fn the_first_rocprof_s_file_is_read(case: &Case) -> Result<()> {
    let text = "Index,KernelName,gpu-id,queue-id,pid,grd,wgr,lds,scr,arch_vgpr,accum_vgpr,\
                sgpr,sig,obj,SQ_WAVES,DispatchNs,BeginNs,EndNs,CompleteNs,DurationNs
                0,\"scale(float*, int) [clone \
                .kd]\",2,0,7,512,128,1024,0,12,4,16,0x0,0x10,8,100,200,900,950,700";
    let kernel = &report_of(case, "results.csv", text)?["kernels"][0];
    assert_eq!(kernel["name"], "scale(float*, int)");
    assert_eq!(
        ["total_ns", "vgprs", "lds_bytes", "workgroup_size"].map(|key| &kernel[key]),
        [700, 12, 1024, 128]
    );
    assert_eq!(kernel["counters"], serde_json::json!({"SQ_WAVES": 8.0}));
    Ok(())
}
