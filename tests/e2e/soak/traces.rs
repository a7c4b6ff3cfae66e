//! Holding calls, markers, copies and threads against the script, and the other formats against the
//! CSV files.

use std::collections::{HashMap, HashSet};
use std::fs;

use anyhow::{Result, ensure};

use super::flags::Flags;
use super::history::History;
use crate::rig::formats::{self, Span, sorted};
use crate::rig::{Case, KernelRun, Skip, Table};

/// Python takes seconds to decode a larger Perfetto file.
const MOST_PERFETTO_BYTES: u64 = 300_000;

pub fn check(case: &Case, history: &History, flags: &Flags, trace: &Table) -> Result<()> {
    if flags.traces("--hip-trace") {
        check_calls(history, trace, &case.table_or_empty("hip_api_trace")?)?;
    }
    if flags.traces("--marker-trace") {
        let markers = case.table_or_empty("marker_api_trace")?;
        let mut texts = markers.column("Function");
        let mut expected = history.program.markers.clone();
        texts.retain(|text| !text.starts_with("roctxProfiler"));
        texts.sort_unstable();
        expected.sort_unstable();
        ensure!(
            texts == expected,
            "the markers are {texts:?}, not {expected:?}"
        );
    }
    if flags.traces("--memory-copy-trace") {
        check_copies(history, &case.table_or_empty("memory_copy_trace")?)?;
    }
    if flags.has("--stats") {
        let calls: u64 = case
            .table("out/run_kernel_stats.csv")?
            .numbers("Calls")
            .iter()
            .sum();
        ensure!(
            calls == trace.rows.len() as u64,
            "the statistics have {calls} dispatches"
        );
    }
    if flags.has("--cpu-sample") && case.run_json()?["cpu_samples"]["lost"] == 0 {
        let threads = case.table("out/run_threads.csv")?.numbers("Thread_Id");
        for (line, note) in &history.notes {
            ensure!(
                threads.contains(&note.tid),
                "the thread of line {line} was not sampled"
            );
        }
    }
    check_formats(case, flags, trace)
}

/// Each kernel's correlation id is that of its thread's call. A call that the ending cut short has
/// no row.
fn check_calls(history: &History, trace: &Table, calls: &Table) -> Result<()> {
    let by_id: HashMap<_, _> = calls
        .rows
        .iter()
        .map(|call| (call.number("Correlation_Id"), call))
        .collect();
    ensure!(
        by_id.len() == calls.rows.len(),
        "two calls of HIP have one correlation id"
    );
    for row in &trace.rows {
        let Some(step) = history.program.step_of(&KernelRun::of_row(row)) else {
            continue;
        };
        let Some(function) = step.call else {
            continue;
        };
        let call = by_id.get(&row.number("Correlation_Id"));
        ensure!(
            call.map_or(!step.is_waited_for, |call| call.text("Function")
                == function
                && call.text("Thread_Id") == row.text("Thread_Id")),
            "{function} launched {row:?}, whose correlation id leads to {call:?}"
        );
    }
    Ok(())
}

/// Each large copy has a row, unless HIP did it with a kernel, as it may when the DMA engines are
/// busy.
fn check_copies(history: &History, copies: &Table) -> Result<()> {
    let mut left = history.program.large_copies.clone();
    for bytes in copies.numbers("Bytes") {
        if let Some(index) = left.iter().position(|size| *size == bytes) {
            left.swap_remove(index);
        }
    }
    let kernels = history.truth.kernels.iter();
    let by_kernel = kernels
        .filter(|(ran, ..)| ran.kernel.contains("copyBuffer"))
        .count();
    ensure!(
        left.len() <= by_kernel || !history.program.ends_in_order(),
        "the copies of {left:?} bytes have no rows"
    );
    Ok(())
}

fn check_formats(case: &Case, flags: &Flags, trace: &Table) -> Result<()> {
    let names: HashSet<_> = trace.column("Kernel_Name").into_iter().collect();
    let expected = sorted(Vec::from_iter(trace.rows.iter().map(|row| {
        let [start, end] = ["Start_Timestamp", "End_Timestamp"].map(|column| row.number(column));
        (row.text("Kernel_Name").to_owned(), start, end)
    })));
    let compare = |format: &str, mut spans: Vec<Span>| {
        spans.retain(|(name, ..)| names.contains(&**name));
        ensure!(
            sorted(spans) == expected,
            "{format} and the CSV file have different kernels"
        );
        Ok(())
    };
    if flags.has("rocpd") {
        compare("rocpd", formats::of_rocpd(case)?)?;
    }
    if flags.has("json") {
        let file = formats::json(case, "out/run_results.json")?;
        let processes = file["rocprofiler-sdk-tool"].as_array().unwrap();
        compare(
            "JSON",
            processes.iter().flat_map(formats::of_json).collect(),
        )?;
    }
    if flags.has("pftrace")
        && fs::metadata(case.path("out/run_results.pftrace"))?.len() <= MOST_PERFETTO_BYTES
    {
        match formats::perfetto(case) {
            Err(error) if error.is::<Skip>() => {}
            file => compare(
                "Perfetto",
                file?.slices.into_iter().map(|(span, _)| span).collect(),
            )?,
        }
    }
    Ok(())
}
