//! `rocprof-rs diff`: two runs side by side, kernel by kernel.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use console::Term;
use export::{Cell, Lines};
use report::diff::{Change, Diff};
use report::units::{duration, figure};
use report::{KernelMetrics, Metrics, Report};

use crate::merging::select;
use crate::options::subcommands::DiffOptions;
use crate::terminal::failure::Failure;
use crate::terminal::listing::{self, Format};
use crate::terminal::messages;
use crate::terminal::table::{self, or_dash};

const SHOWN_KERNELS: usize = 30;
/// For each kernel.
const SHOWN_COUNTERS: usize = 6;
/// A counter that moved by less than this share is not shown.
const LEAST_COUNTER_CHANGE: f64 = 0.02;
const HEADER: [&str; 6] = [
    "Total",
    "Mean before",
    "Mean after",
    "Change",
    "Verdict",
    "Kernel",
];

#[derive(Debug, thiserror::Error)]
#[error("{} has no kernel times to compare", .0.display())]
struct NoTimes(PathBuf);

/// A property of a kernel that is compared.
struct Property {
    /// The name on the screen.
    label: &'static str,
    /// The start of the names of its two CSV columns.
    column: &'static str,
    value: fn(&KernelMetrics) -> Option<u64>,
}

const fn property(
    label: &'static str,
    column: &'static str,
    value: fn(&KernelMetrics) -> Option<u64>,
) -> Property {
    Property {
        label,
        column,
        value,
    }
}

/// The properties whose CSV columns come before the counters.
const EARLY_PROPERTIES: [Property; 8] = [
    property("calls", "Calls", |kernel| Some(kernel.calls)),
    property("VGPRs", "VGPRs", |kernel| Some(kernel.vgprs?.into())),
    property("AGPRs", "AGPRs", |kernel| Some(kernel.agprs?.into())),
    property("SGPRs", "SGPRs", |kernel| Some(kernel.sgprs?.into())),
    property("VGPR spills", "VGPR_Spills", |kernel| {
        Some(kernel.vgpr_spills?.into())
    }),
    property("LDS", "LDS_Bytes", |kernel| Some(kernel.lds_bytes?.into())),
    property("scratch", "Scratch_Bytes", |kernel| {
        Some(kernel.scratch_bytes?.into())
    }),
    property("waves per SIMD", "Occupancy", |kernel| {
        Some(kernel.occupancy?.into())
    }),
];
/// The properties whose CSV columns come after the counters.
const LATE_PROPERTIES: [Property; 1] = [property("SGPR spills", "SGPR_Spills", |kernel| {
    Some(kernel.sgpr_spills?.into())
})];

pub fn run(options: &DiffOptions) -> Result<ExitCode, Failure> {
    let before = read_metrics(&options.before)?;
    let after = read_metrics(&options.after)?;
    for (path, metrics) in [(&options.before, &before), (&options.after, &after)] {
        if metrics.kernel_time_ns == 0 && options.fail_above.is_some() {
            return Err(Failure::usage(NoTimes(path.clone())));
        }
    }
    let diff = Diff::new(&before, &after);
    match options.format {
        Format::Table => listing::write_text(&screen(&diff, table::width_of(&Term::stdout())))?,
        Format::Csv => listing::write_csv(csv(&diff, options.raw_csv))?,
        Format::Json => listing::write_json(&diff)?,
    }
    let regressions = options
        .fail_above
        .map(|limit| diff.regressions(limit))
        .unwrap_or_default();
    regressions.iter().for_each(messages::error);
    Ok(ExitCode::from(u8::from(!regressions.is_empty())))
}

fn read_metrics(path: &Path) -> Result<Metrics, Failure> {
    let profile = select::read_profile(path)?;
    select::warn_of_notes(path, &profile);
    Ok(Report::new(&profile).metrics)
}

fn screen(diff: &Diff, width: usize) -> String {
    let shown = &diff.kernels[..diff.kernels.len().min(SHOWN_KERNELS)];
    let name = |index: usize, room| {
        let kernel = shown[index].after.or(shown[index].before);
        kernel
            .map(|kernel| kernel.short_name(room))
            .unwrap_or_default()
    };
    let table = table::with_names(&HEADER, shown.iter().map(cells).collect(), width, name);
    let name_column = table.find("Kernel\n").unwrap_or(0);
    let mut lines = table.split_inclusive('\n');
    let mut text = format!(
        "Kernel time: {} -> {} ({}, {})\n\n{}",
        duration(diff.before_ns as f64),
        duration(diff.after_ns as f64),
        signed_percent(diff.percent),
        diff.verdict.word().replace('_', " "),
        lines.next().unwrap_or_default()
    );
    for (line, differences) in lines.zip(shown.iter().map(differences)) {
        text += line;
        if !differences.is_empty() {
            text += &format!("{:name_column$}  {}\n", "", differences.join(", "));
        }
    }
    if diff.kernels.len() > shown.len() {
        let more = diff.kernels.len() - shown.len();
        text += &format!("... and {more} more kernels; --format csv and json have all\n");
    }
    text
}

fn signed_percent(percent: Option<f64>) -> String {
    or_dash(percent.map(|percent| format!("{percent:+.1}%")))
}

/// A kernel's cells on the screen, but for its name.
fn cells(change: &Change) -> Vec<String> {
    let mean = |side: Option<&KernelMetrics>| or_dash(side.map(|kernel| duration(kernel.mean_ns)));
    let sign = if change.total_change() > 0 { "+" } else { "" };
    vec![
        format!("{sign}{}", duration(change.total_change() as f64)),
        mean(change.before),
        mean(change.after),
        signed_percent(change.percent),
        change.verdict.word().replace('_', " "),
    ]
}

/// What differs beside the time, such as `VGPRs 64 -> 72`.
fn differences(change: &Change) -> Vec<String> {
    let Some((before, after)) = change.before.zip(change.after) else {
        return Vec::new();
    };
    // Exact counts of registers and allocated ones would differ for no reason.
    let compares_registers = before.registers_are_exact == after.registers_are_exact;
    let mut differences = Vec::new();
    for Property { label, value, .. } in EARLY_PROPERTIES.iter().chain(&LATE_PROPERTIES) {
        if let Some((old, new)) = value(before).zip(value(after))
            && old != new
            && (compares_registers || !label.ends_with("GPRs"))
        {
            differences.push(format!("{label} {old} -> {new}"));
        }
    }
    let counters = before.counters.iter().filter_map(|(name, old)| {
        let new = after.counters.get(name)?;
        let has_moved = (new - old).abs() > LEAST_COUNTER_CHANGE * old.abs();
        has_moved.then(|| format!("{name} {} -> {}", figure(*old), figure(*new)))
    });
    differences.extend(counters.take(SHOWN_COUNTERS));
    differences
}

fn csv(diff: &Diff, is_raw: bool) -> Lines {
    let kernels = diff
        .kernels
        .iter()
        .flat_map(|change| [change.before, change.after])
        .flatten();
    let counters: BTreeSet<&str> = kernels
        .flat_map(|kernel| kernel.counters.keys())
        .map(String::as_str)
        .collect();
    let paired_columns: Vec<String> = ["Code_Hash", "TotalDurationNs", "AverageNs"]
        .into_iter()
        .chain(EARLY_PROPERTIES.map(|property| property.column))
        .chain(counters.iter().copied())
        .chain(LATE_PROPERTIES.map(|property| property.column))
        .flat_map(|name| ["Before", "After"].map(|side| format!("{name}_{side}")))
        .collect();
    let mut header = vec!["Name", "Verdict", "Change_Percent"];
    header.extend(paired_columns.iter().map(String::as_str));
    let mut lines = Lines::new(is_raw);
    lines.row(header.into_iter().map(Cell::Text));
    for change in &diff.kernels {
        lines.row(csv_cells(change, &counters));
    }
    lines
}

fn csv_cells<'a>(change: &'a Change, counters: &BTreeSet<&str>) -> Vec<Cell<'a>> {
    let mut cells = vec![
        Cell::Text(change.name),
        Cell::Text(change.verdict.word()),
        change.percent.map(Cell::Real).into(),
    ];
    let mut add_pair = |cell: &dyn Fn(&'a KernelMetrics) -> Cell<'a>| {
        cells.extend([change.before, change.after].map(|side| Cell::from(side.map(cell))));
    };
    add_pair(&|kernel| kernel.code_hash.as_deref().into());
    add_pair(&|kernel| kernel.total_ns.into());
    add_pair(&|kernel| Cell::Real(kernel.mean_ns));
    for property in &EARLY_PROPERTIES {
        add_pair(&|kernel| (property.value)(kernel).into());
    }
    for name in counters {
        add_pair(&|kernel| kernel.counters.get(*name).copied().map(Cell::Real).into());
    }
    for property in &LATE_PROPERTIES {
        add_pair(&|kernel| (property.value)(kernel).into());
    }
    cells
}
