//! `rocprof-rs report`.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Context;
use indicatif::HumanBytes;
use report::units::{duration, percent};
use report::{KernelMetrics, Report};

use super::report_csv;
use crate::merging::{counter_table, host_table, select};
use crate::options::subcommands::ReportOptions;
use crate::terminal::failure::Failure;
use crate::terminal::listing::{self, Format, counted, or_dash};
use crate::terminal::messages;

/// As many as fit one screen.
const KERNELS: usize = 10;
const GPUS: usize = 4;
const FINDINGS: usize = 4;
const NOTES: usize = 4;

/// Whether writing a page there would destroy something else. Pipes and devices are never read.
fn is_other_data(file: &Path) -> bool {
    let mut start = Vec::new();
    file.is_file()
        && File::open(file)
            .and_then(|old| old.take(4096).read_to_end(&mut start))
            .is_ok()
        && !start.is_empty()
        && !start.trim_ascii_start().starts_with(b"<")
}

fn is_stdout(file: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    identity(file).is_some_and(|own| identity("/dev/stdout".as_ref()) == Some(own))
}

pub fn run(flags: &ReportOptions) -> Result<(), Failure> {
    if let Some(file) = flags.html.as_deref().filter(|file| is_other_data(file)) {
        return Err(Failure::usage(format!(
            "--html {}: that file is not a page, so it is left as it is",
            file.display()
        )));
    }
    let profile = select::profile(&flags.path)?;
    let mut report = Report::new(&profile);
    if flags.hide_arguments {
        report.command = launch::without_arguments(&report.command);
    }
    match flags.format {
        _ if flags.html.as_deref().is_some_and(is_stdout) => {}
        Format::Table => listing::write_text(&screen(&report))?,
        Format::Csv => {
            select::warn_of_gaps(&flags.path, &profile);
            listing::write_csv(report_csv::lines(&report.metrics, flags.raw_csv))?
        }
        Format::Json => listing::write(
            serde_json::to_string_pretty(&report).map_err(anyhow::Error::from)? + "\n",
        )?,
    }
    if let Some(file) = &flags.html {
        fs::write(file, report::page(&profile, &report))
            .with_context(|| format!("cannot write {}", file.display()))?;
        messages::info(&format!("Wrote {}\n", file.display()));
    }
    Ok(())
}

fn kernel_table(kernels: &[KernelMetrics]) -> String {
    let row = |kernel: &KernelMetrics| {
        let times = [
            duration(kernel.total_ns as f64),
            percent(kernel.percent, 100.0),
            kernel.calls.to_string(),
            duration(kernel.mean_ns),
        ];
        let is_timed = |index: usize| kernel.total_ns > 0 || index == 2;
        let times = times
            .into_iter()
            .enumerate()
            .map(|(index, cell)| or_dash(is_timed(index).then_some(cell)));
        let registers = [kernel.vgprs, kernel.agprs, kernel.sgprs].map(or_dash);
        let spills = kernel.vgpr_spills.zip(kernel.sgpr_spills);
        let spills = or_dash(spills.map(|(vector, scalar)| format!("{vector}/{scalar}")));
        let memory = [kernel.lds_bytes, kernel.scratch_bytes].map(or_dash);
        let waves = or_dash(
            kernel
                .occupancy
                .zip(kernel.max_occupancy)
                .map(|(waves, most)| format!("{waves}/{most}")),
        );
        times
            .chain(registers)
            .chain([spills])
            .chain(memory)
            .chain([waves])
            .collect()
    };
    #[rustfmt::skip]
    let header = [
        "Time", "Share", "Calls", "Mean", "VGPR", "AGPR", "SGPR", "Spills V/S", "LDS", "Scratch", "Waves", "Kernel",
    ];
    listing::with_names(
        &header,
        kernels.iter().map(row).collect(),
        &console::Term::stdout(),
        |index, width| kernels[index].short_name(width),
    )
}

fn more(all: usize, shown: usize, what: &str) -> String {
    if all > shown {
        format!(
            "... and {} more {what}; --format json and --html have all\n",
            all - shown
        )
    } else {
        String::new()
    }
}

fn screen(report: &Report) -> String {
    let in_all = match report.metrics.kernel_time_ns {
        0 => String::new(),
        time => format!(", {} in all", duration(time as f64)),
    };
    let mut text = format!(
        "{} of {}{in_all}\n",
        counted(report.metrics.dispatches, "dispatch", "dispatches"),
        counted(report.metrics.kernels.len() as u64, "kernel", "kernels"),
    );
    if !report.metrics.kernels.is_empty() {
        text += &format!(
            "\n{}{}\n",
            kernel_table(&report.metrics.kernels[..report.metrics.kernels.len().min(KERNELS)]),
            more(report.metrics.kernels.len(), KERNELS, "kernels")
        );
    }
    for gpu in report.metrics.gpus.iter().take(GPUS) {
        let idle = gpu.idle_ns.map(|idle| {
            format!(
                " ({}), idle for {}",
                percent(gpu.busy_ns as f64, gpu.busy_ns as f64 + idle as f64),
                duration(idle as f64)
            )
        });
        text += &format!(
            "{}: busy for {}{}\n",
            gpu.name,
            duration(gpu.busy_ns as f64),
            idle.unwrap_or_default()
        );
    }
    text += &more(report.metrics.gpus.len(), GPUS, "GPUs");
    for copy in &report.metrics.copies {
        let size = copy.bytes.map(|bytes| {
            format!(
                ", {} at {:.1} GB/s",
                HumanBytes(bytes),
                bytes as f64 / copy.total_ns.max(1) as f64
            )
        });
        text += &format!(
            "Copies, {}: {} in {}{}\n",
            copy.direction,
            copy.calls,
            duration(copy.total_ns as f64),
            size.unwrap_or_default()
        );
    }
    let ranks = || {
        report
            .metrics
            .ranks
            .iter()
            .filter(|_| report.metrics.ranks.len() > 1)
    };
    if let Some((least, most)) = ranks()
        .min_by_key(|rank| rank.kernel_time_ns)
        .zip(ranks().max_by_key(|rank| rank.kernel_time_ns))
    {
        let [least, most] = [least, most].map(|rank| {
            format!(
                "{} (rank {})",
                duration(rank.kernel_time_ns as f64),
                rank.rank
            )
        });
        text += &format!(
            "Kernel time of {} ranks: from {least} to {most}\n",
            report.metrics.ranks.len()
        );
    }
    text += &counter_table::of_intervals(&report.metrics.counter_samples);
    if let Some(host) = &report.metrics.host {
        text += &format!("\n{}", host_table::table(host, &console::Term::stdout()));
    }
    text += if report.findings.is_empty() {
        "\nNothing stands out.\n"
    } else {
        "\nFindings, by the time at stake:\n"
    };
    for (number, finding) in (1..).zip(&report.findings).take(FINDINGS) {
        text += &format!(
            "{number}. {} (up to {})\n   {}\n   Try: {}\n",
            finding.title,
            duration(finding.at_stake_ns as f64),
            finding.evidence,
            finding.advice
        );
    }
    text += &more(report.findings.len(), FINDINGS, "findings");
    text.extend(
        report
            .notes
            .iter()
            .take(NOTES)
            .map(|note| format!("Note: {note}\n")),
    );
    text + &more(report.notes.len(), NOTES, "notes")
}
