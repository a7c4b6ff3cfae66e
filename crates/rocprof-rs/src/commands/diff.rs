//! `rocprof-rs diff`.

use std::path::Path;
use std::process::ExitCode;

use export::{Cell, Lines};
use report::diff::{Change, Diff};
use report::units::{duration, figure};
use report::{KernelMetrics, Report};

use crate::merging::select;
use crate::options::subcommands::DiffOptions;
use crate::terminal::failure::Failure;
use crate::terminal::listing::{self, Format, or_dash};
use crate::terminal::messages;

const ROWS: usize = 30;
const COUNTERS: usize = 6;
/// A counter that moved less than this share is not shown.
const LEAST_COUNTER_CHANGE: f64 = 0.02;

/// Each one's name in the table and in CSV, and its value.
type Figure = (
    &'static str,
    &'static str,
    fn(&KernelMetrics) -> Option<u64>,
);

const FIGURES: [Figure; 8] = [
    ("calls", "Calls", |kernel| Some(kernel.calls)),
    ("VGPRs", "VGPRs", |kernel| kernel.vgprs.map(u64::from)),
    ("AGPRs", "AGPRs", |kernel| kernel.agprs.map(u64::from)),
    ("SGPRs", "SGPRs", |kernel| kernel.sgprs.map(u64::from)),
    ("VGPR spills", "VGPR_Spills", |kernel| {
        kernel.vgpr_spills.map(u64::from)
    }),
    ("LDS", "LDS_Bytes", |kernel| kernel.lds_bytes.map(u64::from)),
    ("scratch", "Scratch_Bytes", |kernel| {
        kernel.scratch_bytes.map(u64::from)
    }),
    ("waves per SIMD", "Occupancy", |kernel| {
        kernel.occupancy.map(u64::from)
    }),
];
/// In CSV these follow the counters.
const LAST_FIGURES: [Figure; 1] = [("SGPR spills", "SGPR_Spills", |kernel| {
    kernel.sgpr_spills.map(u64::from)
})];

pub fn run(flags: &DiffOptions) -> Result<ExitCode, Failure> {
    let report = |path: &Path| {
        let profile = select::profile(path)?;
        select::warn_of_gaps(path, &profile);
        Ok::<_, Failure>(Report::new(&profile).metrics)
    };
    let (before, after) = (report(&flags.before)?, report(&flags.after)?);
    for (path, report) in [(&flags.before, &before), (&flags.after, &after)] {
        if report.kernel_time_ns == 0 && flags.fail_above.is_some() {
            return Err(Failure::usage(format!(
                "{} has no kernel times to compare",
                path.display()
            )));
        }
    }
    let diff = Diff::new(&before, &after);
    match flags.format {
        Format::Table => listing::write_text(&screen(&diff))?,
        Format::Csv => listing::write_csv(csv(&diff, flags.raw_csv))?,
        Format::Json => listing::write(
            serde_json::to_string_pretty(&diff).map_err(anyhow::Error::from)? + "\n",
        )?,
    }
    let regressions = flags
        .fail_above
        .map(|limit| diff.regressions(limit))
        .unwrap_or_default();
    regressions.iter().for_each(messages::error);
    Ok(ExitCode::from(u8::from(!regressions.is_empty())))
}

/// What else differs, such as `VGPRs 64 -> 72`.
fn differences(change: &Change) -> Vec<String> {
    let Some((before, after)) = change.before.zip(change.after) else {
        return Vec::new();
    };
    // Exact registers and allocated ones would differ for no reason.
    let is_comparable = |name: &str| {
        before.registers_are_exact == after.registers_are_exact || !name.ends_with("GPRs")
    };
    let figures = FIGURES
        .iter()
        .chain(&LAST_FIGURES)
        .filter(|(name, ..)| is_comparable(name))
        .filter_map(|(name, _, value)| {
            value(before)
                .zip(value(after))
                .filter(|(old, new)| old != new)
                .map(|(old, new)| format!("{name} {old} -> {new}"))
        });
    let counters = before.counters.iter().filter_map(|(name, old)| {
        let new = after
            .counters
            .get(name)
            .filter(|new| (*new - old).abs() > LEAST_COUNTER_CHANGE * old.abs())?;
        Some(format!("{name} {} -> {}", figure(*old), figure(*new)))
    });
    figures.chain(counters.take(COUNTERS)).collect()
}

fn screen(diff: &Diff) -> String {
    let percent = |percent: Option<f64>| or_dash(percent.map(|percent| format!("{percent:+.1}%")));
    let shown = &diff.kernels[..diff.kernels.len().min(ROWS)];
    let row = |change: &Change| {
        let [before, after] = [change.before, change.after]
            .map(|side| or_dash(side.map(|kernel| duration(kernel.mean_ns))));
        let total = format!(
            "{}{}",
            if change.total_change() > 0 { "+" } else { "" },
            duration(change.total_change() as f64)
        );
        vec![
            total,
            before,
            after,
            percent(change.percent),
            change.verdict.word().replace('_', " "),
        ]
    };
    let name = |index: usize, width| {
        shown[index]
            .after
            .or(shown[index].before)
            .map(|kernel| kernel.short_name(width))
            .unwrap_or_default()
    };
    let table = listing::with_names(
        &[
            "Total",
            "Mean before",
            "Mean after",
            "Change",
            "Verdict",
            "Kernel",
        ],
        shown.iter().map(row).collect(),
        &console::Term::stdout(),
        name,
    );
    let (indent, mut lines) = (
        table.find("Kernel\n").unwrap_or(0),
        table.split_inclusive('\n'),
    );
    let mut text = format!(
        "Kernel time: {} -> {} ({}, {})\n\n{}",
        duration(diff.before_ns as f64),
        duration(diff.after_ns as f64),
        percent(diff.percent),
        diff.verdict.word().replace('_', " "),
        lines.next().unwrap_or_default()
    );
    for (line, others) in lines.zip(shown.iter().map(differences)) {
        text += line;
        if !others.is_empty() {
            text += &format!("{:indent$}  {}\n", "", others.join(", "));
        }
    }
    if diff.kernels.len() > ROWS {
        text += &format!(
            "... and {} more kernels; --format csv and json have all\n",
            diff.kernels.len() - ROWS
        );
    }
    text
}

fn csv(diff: &Diff, is_raw: bool) -> Lines {
    let sides = || {
        diff.kernels
            .iter()
            .flat_map(|change| [change.before, change.after])
            .flatten()
    };
    let counters: std::collections::BTreeSet<&str> = sides()
        .flat_map(|kernel| kernel.counters.keys())
        .map(String::as_str)
        .collect();
    let paired = ["Code_Hash", "TotalDurationNs", "AverageNs"]
        .into_iter()
        .chain(FIGURES.map(|(_, name, _)| name))
        .chain(counters.iter().copied())
        .chain(LAST_FIGURES.map(|(_, name, _)| name));
    let paired: Vec<String> = paired
        .flat_map(|name| ["Before", "After"].map(|side| format!("{name}_{side}")))
        .collect();
    let mut lines = Lines::new(is_raw);
    lines.row(
        ["Name", "Verdict", "Change_Percent"]
            .into_iter()
            .chain(paired.iter().map(String::as_str))
            .map(Cell::Text),
    );
    for change in &diff.kernels {
        let (verdict, sides) = (change.verdict.word(), [change.before, change.after]);
        let mut cells = vec![
            Cell::Text(change.name),
            Cell::Text(verdict),
            change.percent.map(Cell::Real).into(),
        ];
        cells.extend(sides.map(|side| side.and_then(|it| it.code_hash.as_deref()).into()));
        cells.extend(sides.map(|side| side.map(|it| it.total_ns).into()));
        cells.extend(sides.map(|side| side.map(|it| Cell::Real(it.mean_ns)).into()));
        let both = |(.., value): &Figure| sides.map(|side| Cell::from(side.and_then(value)));
        cells.extend(FIGURES.iter().flat_map(both));
        cells.extend(counters.iter().flat_map(|name| {
            sides.map(|side| {
                side.and_then(|it| it.counters.get(*name).copied())
                    .map(Cell::Real)
                    .into()
            })
        }));
        cells.extend(LAST_FIGURES.iter().flat_map(both));
        lines.row(cells);
    }
    lines
}
