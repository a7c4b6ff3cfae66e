//! The report as one screen of text.

use indicatif::HumanBytes;
use report::units::{duration, percent};
use report::{KernelMetrics, Metrics, Report};

use crate::merging::{counter_table, host_table};
use crate::terminal::table::{self, counted, or_dash};

// As many of each as fit one screen together.
const SHOWN_KERNELS: usize = 10;
const SHOWN_GPUS: usize = 4;
const SHOWN_FINDINGS: usize = 4;
const SHOWN_NOTES: usize = 4;

const KERNEL_HEADER: [&str; 12] = [
    "Time",
    "Share",
    "Calls",
    "Mean",
    "VGPR",
    "AGPR",
    "SGPR",
    "Spills V/S",
    "LDS",
    "Scratch",
    "Waves",
    "Kernel",
];

pub fn render(report: &Report, width: usize) -> String {
    let metrics = &report.metrics;
    let mut text = kernels(metrics, width) + &gpus(metrics) + &copies(metrics);
    text.extend(ranks(metrics));
    text += &counter_table::of_intervals(&metrics.counter_samples);
    if let Some(host) = &metrics.host {
        text += &format!("\n{}", host_table::render(host, width));
    }
    text += &findings(report);
    for note in report.notes.iter().take(SHOWN_NOTES) {
        text += &format!("Note: {note}\n");
    }
    text + &note_on_unshown(report.notes.len(), SHOWN_NOTES, "notes")
}

fn note_on_unshown(all: usize, shown: usize, what: &str) -> String {
    match all.saturating_sub(shown) {
        0 => String::new(),
        more => format!("... and {more} more {what}; --format json and --html have all\n"),
    }
}

fn kernels(metrics: &Metrics, width: usize) -> String {
    let all = &metrics.kernels;
    let in_all = match metrics.kernel_time_ns {
        0 => String::new(),
        time => format!(", {} in all", duration(time as f64)),
    };
    let mut text = format!(
        "{} of {}{in_all}\n",
        counted(metrics.dispatches, "dispatch", "dispatches"),
        counted(all.len() as u64, "kernel", "kernels"),
    );
    if !all.is_empty() {
        let rows = all.iter().take(SHOWN_KERNELS).map(kernel_cells).collect();
        let name = |index: usize, room| all[index].short_name(room);
        let table = table::with_names(&KERNEL_HEADER, rows, width, name);
        let more = note_on_unshown(all.len(), SHOWN_KERNELS, "kernels");
        text += &format!("\n{table}{more}\n");
    }
    text
}

fn kernel_cells(kernel: &KernelMetrics) -> Vec<String> {
    // Some files of counters have no times.
    let if_timed = |cell: String| or_dash((kernel.total_ns > 0).then_some(cell));
    vec![
        if_timed(duration(kernel.total_ns as f64)),
        if_timed(percent(kernel.percent, 100.0)),
        kernel.calls.to_string(),
        if_timed(duration(kernel.mean_ns)),
        or_dash(kernel.vgprs),
        or_dash(kernel.agprs),
        or_dash(kernel.sgprs),
        table::pair(kernel.vgpr_spills, kernel.sgpr_spills),
        or_dash(kernel.lds_bytes),
        or_dash(kernel.scratch_bytes),
        table::pair(kernel.occupancy, kernel.max_occupancy),
    ]
}

fn gpus(metrics: &Metrics) -> String {
    let mut text = String::new();
    for gpu in metrics.gpus.iter().take(SHOWN_GPUS) {
        let busy = gpu.busy_ns as f64;
        text += &format!("{}: busy for {}", gpu.name, duration(busy));
        if let Some(idle) = gpu.idle_ns {
            let share = percent(busy, busy + idle as f64);
            text += &format!(" ({share}), idle for {}", duration(idle as f64));
        }
        text += "\n";
    }
    text + &note_on_unshown(metrics.gpus.len(), SHOWN_GPUS, "GPUs")
}

fn copies(metrics: &Metrics) -> String {
    let mut text = String::new();
    for copy in &metrics.copies {
        let time = duration(copy.total_ns as f64);
        text += &format!("Copies, {}: {} in {time}", copy.direction, copy.calls);
        if let Some(bytes) = copy.bytes {
            let rate = bytes as f64 / copy.total_ns.max(1) as f64;
            text += &format!(", {} at {rate:.1} GB/s", HumanBytes(bytes));
        }
        text += "\n";
    }
    text
}

/// The spread of kernel time, if there are several ranks.
fn ranks(metrics: &Metrics) -> Option<String> {
    let ranks = &metrics.ranks;
    let least = ranks.iter().min_by_key(|rank| rank.kernel_time_ns)?;
    let most = ranks.iter().max_by_key(|rank| rank.kernel_time_ns)?;
    let [least, most] = [least, most].map(|rank| {
        format!(
            "{} (rank {})",
            duration(rank.kernel_time_ns as f64),
            rank.rank
        )
    });
    let count = ranks.len();
    (count > 1).then(|| format!("Kernel time of {count} ranks: from {least} to {most}\n"))
}

fn findings(report: &Report) -> String {
    if report.findings.is_empty() {
        return "\nNothing stands out.\n".to_owned();
    }
    let mut text = "\nFindings, by the time at stake:\n".to_owned();
    for (number, finding) in (1..).zip(&report.findings).take(SHOWN_FINDINGS) {
        text += &format!(
            "{number}. {} (up to {})\n   {}\n   Try: {}\n",
            finding.title,
            duration(finding.at_stake_ns as f64),
            finding.evidence,
            finding.advice
        );
    }
    text + &note_on_unshown(report.findings.len(), SHOWN_FINDINGS, "findings")
}
