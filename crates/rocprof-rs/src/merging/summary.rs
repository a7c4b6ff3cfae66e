//! What a run says when it ends: one screen with the top kernels, the problems and the files.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use codeobj::abbreviate;
use export::Merged;
use indicatif::HumanCount;
use recording::{KernelTotal, Notices, Recording};
use report::units::duration;

use super::{counter_table, host_table};
use crate::terminal::listing::{self, counted};
use crate::terminal::messages;

const TOP_KERNELS: usize = 10;
const SHOWN_PROBLEMS: usize = 5;
const SHOWN_COUNTERS: usize = 2;
/// At more launches than this in each second of a process, the SDK's cost for each matters.
const BRISK_RATE: f64 = 5000.0;
const BRISK_LAUNCHES: u64 = 10_000;

/// What a merge says when it ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Problems,
    /// For a spelt-out pass, whose problems come up again when it is joined.
    Files,
    All,
}

pub fn print(recording: &Recording, merged: &Merged, detail: Detail) {
    let mut files: String = merged
        .files
        .iter()
        .map(|path| format!("Wrote {}\n", path.display()))
        .collect();
    if !merged.older_files.is_empty() {
        files += &format!(
            "Beside them, and from an older run: {}\n",
            merged.older_files.concat().join(", ")
        );
    }
    for sentence in &merged.left_out {
        files += &format!("{sentence}\n");
    }
    if detail == Detail::Files {
        return messages::info(&files);
    }
    if merged.files.is_empty() || detail == Detail::Problems {
        print_problems(&merged.summary.notices);
        if merged.files.is_empty() && detail == Detail::All && !recording.processes.is_empty() {
            let is_limited = recording.settings.request.window != Default::default();
            let cause = if !merged.summary.notices.losses.is_empty() {
                "its records were lost, as stated above"
            } else if is_limited {
                "nothing ran while collection was on"
            } else {
                "nothing that was asked for was seen"
            };
            messages::warning(format!(
                "nothing was recorded, so no files were written: the GPU runtime started, but {cause}"
            ));
        }
        return;
    }
    let gpus = if recording.processes.is_empty() {
        String::new()
    } else {
        of_gpus(recording, merged)
    };
    let hosts = report::CpuMetrics::new(&merged.summary.totals.cpu).map(|host| {
        let start = if gpus.is_empty() { "rocprof-rs: " } else { "" };
        format!(
            "\n{start}{}",
            host_table::table(&host, &console::Term::stderr())
        )
    });
    messages::info(&format!("{gpus}{}\n{files}", hosts.unwrap_or_default()));
    print_problems(&merged.summary.notices);
}

fn of_gpus(recording: &Recording, merged: &Merged) -> String {
    let passes = recording.passes();
    // A process has a shard for each program that it executes, and for each start of its runtime.
    let processes: BTreeSet<_> = (recording.processes.iter())
        .filter(|shard| Some(&shard.request.pass.index) == passes.first())
        .map(|shard| match &shard.process {
            Some(process) => Ok((
                &process.hostname,
                process.pid,
                process.rank.map(|rank| rank.index),
            )),
            None => Err(&shard.path),
        })
        .collect();
    let totals = &merged.summary.totals;
    let mut text = format!(
        "\nrocprof-rs: {} of {} from {}{}, {} backend\n",
        counted(totals.dispatches(), "dispatch", "dispatches"),
        counted(totals.kernels.all().len() as u64, "kernel", "kernels"),
        counted(processes.len() as u64, "process", "processes"),
        if passes.len() > 1 {
            format!(" in {} passes", passes.len())
        } else {
            String::new()
        },
        recording.backend().unwrap_or_else(|| "unknown".into()),
    );
    if let Some(reason) = recording.reason_for_sdk() {
        text += &format!("The backend is rocprofiler-sdk because {reason}.\n");
    }
    let events = totals.spans();
    let events: Vec<String> = events
        .map(|(group, count)| format!("{} {}", HumanCount(count), group.name()))
        .collect();
    if !events.is_empty() {
        text += &format!("Also traced: {}\n", events.join(", "));
    }
    let mut kernels: Vec<&KernelTotal> = totals.kernels.by_id();
    kernels.sort_by_key(|total| Reverse(total.durations.sum));
    let is_covered = (0..recording.counters.len())
        .all(|column| totals.coverage.get(&column) == Some(&totals.dispatches()));
    if recording.counters.is_empty() || recording.counters.len() <= SHOWN_COUNTERS && is_covered {
        text += &top_kernels(&kernels, &recording.counters, false);
    } else if !kernels.is_empty() {
        text += &(top_kernels(&kernels, &[], true)
            + &counter_table::table(recording, totals, &kernels));
    }
    text += &counter_table::of_intervals(&merged.summary.totals.series);
    let rate = totals.dispatches() as f64 / (totals.active_nanoseconds.max(1) as f64 / 1e9);
    let is_brisk = recording.counters.is_empty()
        && totals.dispatches() >= BRISK_LAUNCHES
        && rate >= BRISK_RATE;
    if is_brisk && recording.backend().is_some_and(|backend| backend == "sdk") {
        text += &format!(
            "At {rate:.0} launches a second, the SDK's cost for each matters; --backend hsa is lighter.\n"
        );
    }
    text
}

pub fn print_problems(problems: &Notices) {
    let problems: Vec<&String> = problems.texts().collect();
    problems
        .iter()
        .take(SHOWN_PROBLEMS)
        .for_each(messages::warning);
    if problems.len() > SHOWN_PROBLEMS {
        messages::warning(format!(
            "{} more are listed in the run.json file",
            problems.len() - SHOWN_PROBLEMS
        ));
    }
}

/// With `numbers`, for the table of counters to refer to.
fn top_kernels(kernels: &[&KernelTotal], shown: &[String], numbers: bool) -> String {
    if kernels.is_empty() {
        return String::new();
    }
    let all_time: f64 = kernels.iter().map(|total| total.durations.sum as f64).sum();
    // A filter may have chosen kernels that took little time.
    let mut top: Vec<(usize, &KernelTotal)> = (1..)
        .zip(kernels.iter().copied())
        .take(TOP_KERNELS)
        .collect();
    top.extend(
        counter_table::shown(kernels)
            .into_iter()
            .filter(|(place, _)| *place > TOP_KERNELS),
    );
    let rest = kernels.len() - top.len();

    let mut header = vec![
        "Time", "Share", "Calls", "Mean", "VGPR", "AGPR", "SGPR", "LDS",
    ];
    header.extend(shown.iter().map(String::as_str));
    header.push("Kernel");

    let mut rows: Vec<Vec<String>> = top
        .iter()
        .map(|(_, total)| figures(total, all_time, shown))
        .collect();
    if numbers {
        header.insert(0, "#");
        top.iter()
            .zip(&mut rows)
            .for_each(|((place, _), row)| row.insert(0, place.to_string()));
    }
    let name = |index: usize, width| abbreviate(&top[index].1.kernel.name, width);
    let mut text = format!(
        "\n{}",
        listing::with_names(&header, rows, &console::Term::stderr(), name)
    );
    let mut notes = Vec::new();
    if !shown.is_empty() {
        notes.push("Counters are means per call.".to_owned());
    }
    if rest > 0 {
        notes.push(format!(
            "The files have {}.",
            counted(rest as u64, "more kernel", "more kernels")
        ));
    }
    if !notes.is_empty() {
        text += &(notes.join(" ") + "\n");
    }
    text
}

/// A kernel's cells, but for its name.
fn figures(total: &KernelTotal, all_time: f64, counters: &[String]) -> Vec<String> {
    let time = total.durations.sum as f64;
    let registers = total
        .kernel
        .exact_registers()
        .map(|it| [it.vgprs, it.agprs, it.sgprs].map(|count| count.to_string()));
    let mut cells = vec![
        duration(time),
        format!("{:.1}%", 100.0 * time / all_time.max(1.0)),
        total.calls().to_string(),
        duration(time / total.calls() as f64),
    ];
    cells.extend(registers.unwrap_or_else(|| ["-"; 3].map(String::from)));
    cells.push(
        total
            .main_shape()
            .map_or(0, |(_, lds_bytes)| lds_bytes)
            .to_string(),
    );
    cells.extend(counter_table::means(total, counters.len()));

    cells
}
