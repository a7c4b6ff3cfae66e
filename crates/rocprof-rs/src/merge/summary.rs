//! What a run says when it ends: one screen with the top kernels, the problems and the files.

use std::cmp::Reverse;

use export::{KernelTotal, Merged, Recording, abbreviate};
use indicatif::HumanCount;

use crate::{listing, messages};

const TOP_KERNELS: usize = 10;
const SHOWN_PROBLEMS: usize = 5;
const SHOWN_COUNTERS: usize = 2;
/// For a log file.
const DEFAULT_WIDTH: usize = 132;
const SHORTEST_NAME: usize = 16;

/// Without `in_full`, it prints only the problems.
pub fn print(recording: &Recording, merged: &Merged, in_full: bool) {
    if merged.files.is_empty() || !in_full {
        print_problems(merged);
        if merged.files.is_empty() && in_full && !recording.members.is_empty() {
            messages::warning(
                "nothing was recorded, so no files were written: the GPU runtime started, but no kernel was seen",
            );
        }
        return;
    }
    let totals = &merged.totals;
    let mut text = format!(
        "\nrocprof-rs: {} of {} from {}, {} backend\n",
        counted(totals.dispatches(), "dispatch", "dispatches"),
        counted(totals.kernels.len() as u64, "kernel", "kernels"),
        counted(recording.members.len() as u64, "process", "processes"),
        recording.backend().unwrap_or_else(|| "unknown".into()),
    );
    if !totals.kernels.is_empty() {
        text += &top_kernels(totals.kernels.values().collect(), &recording.counters);
    }
    text += "\n";
    for path in &merged.files {
        text += &format!("Wrote {}\n", path.display());
    }
    messages::info(&text);
    print_problems(merged);
}

fn print_problems(merged: &Merged) {
    let problems: Vec<&String> =
        merged.problems.losses.iter().chain(&merged.problems.warnings).collect();
    problems.iter().take(SHOWN_PROBLEMS).for_each(messages::warning);
    if problems.len() > SHOWN_PROBLEMS {
        messages::warning(format!(
            "{} more are listed in the run.json file",
            problems.len() - SHOWN_PROBLEMS
        ));
    }
}

fn top_kernels(mut kernels: Vec<&KernelTotal>, counters: &[String]) -> String {
    kernels.sort_by_key(|total| Reverse(total.nanoseconds));
    let all_time: f64 = kernels.iter().map(|total| total.nanoseconds as f64).sum();
    let (top, rest) = kernels.split_at(kernels.len().min(TOP_KERNELS));
    let shown = &counters[..counters.len().min(SHOWN_COUNTERS)];
    let mut header = vec!["Time", "Share", "Calls", "Mean", "VGPR", "AGPR", "SGPR", "LDS"];
    header.extend(shown.iter().map(String::as_str));
    header.push("Kernel");

    let mut rows: Vec<Vec<String>> =
        top.iter().map(|total| figures(total, all_time, shown)).collect();
    let figures_width = listing::align(&header, &rows).find("Kernel\n").unwrap_or(0);
    let width =
        console::Term::stderr().size_checked().map_or(DEFAULT_WIDTH, |(_, columns)| columns.into());
    for (row, total) in rows.iter_mut().zip(top) {
        row[header.len() - 1] =
            abbreviate(&total.kernel.name, width.saturating_sub(figures_width).max(SHORTEST_NAME));
    }
    let mut text = format!("\n{}", listing::align(&header, &rows));
    let mut notes = Vec::new();
    if !shown.is_empty() {
        notes.push("Counters are means per call.".to_owned());
    }
    let more =
        [(rest.len(), "kernel", "kernels"), (counters.len() - shown.len(), "counter", "counters")];
    let more: Vec<String> = more
        .iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, one, many)| {
            counted(*count as u64, &format!("more {one}"), &format!("more {many}"))
        })
        .collect();
    if !more.is_empty() {
        notes.push(format!("The CSV files have {}.", more.join(" and ")));
    }
    if !notes.is_empty() {
        text += &(notes.join(" ") + "\n");
    }
    text
}

/// A kernel's cells, with the last one left for its name.
fn figures(total: &KernelTotal, all_time: f64, counters: &[String]) -> Vec<String> {
    let time = total.nanoseconds as f64;
    let registers = total
        .kernel
        .registers
        .map(|it| [it.vgprs, it.agprs, it.sgprs].map(|count| count.to_string()));
    let mean = |name: &String| {
        total
            .counters
            .get(name)
            .map(|(sum, calls)| (sum + u128::from(calls / 2)) / u128::from(*calls))
    };
    let mut cells = vec![
        duration(time),
        format!("{:.1}%", 100.0 * time / all_time.max(1.0)),
        total.calls.to_string(),
        duration(time / total.calls as f64),
    ];
    cells.extend(registers.unwrap_or_else(|| ["-"; 3].map(String::from)));
    cells.push(total.lds_bytes.to_string());
    cells
        .extend(counters.iter().map(|name| mean(name).map_or("-".into(), |mean| mean.to_string())));
    cells.push(String::new());
    cells
}

fn duration(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let (scale, unit) =
        units.into_iter().find(|(scale, _)| nanoseconds >= *scale).unwrap_or((1.0, "ns"));
    format!("{:.1} {unit}", nanoseconds / scale)
}

fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", HumanCount(count), if count == 1 { one } else { many })
}
