//! `diff --format csv`.

use std::collections::BTreeSet;

use export::{Cell, Lines};
use report::KernelMetrics;
use report::diff::{Change, Diff};

use super::properties::{EARLY_PROPERTIES, LATE_PROPERTIES};

pub fn lines(diff: &Diff, is_raw: bool) -> Lines {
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
        .chain(["Name", "Limited_By"])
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
    add_pair(&|kernel| kernel.name.as_str().into());
    add_pair(&|kernel| kernel.limits.main().map(<&str>::from).into());
    cells
}
