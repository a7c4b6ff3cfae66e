//! The summary's tables of counters: their means in the top kernels, or in the intervals of whole GPUs.

use std::collections::BTreeMap;

use export::{KernelTotal, Recording, Spread, Totals};
use report::units::figure;

use crate::listing;

const KERNELS: usize = 6;
/// Unless they took turns, which is when their coverage matters.
const COUNTERS: usize = 16;

pub fn mean(total: &KernelTotal, column: usize) -> String {
    listing::or_dash(total.mean(column).map(figure))
}

/// `kernels` is in the order of the table before it.
pub fn table(recording: &Recording, totals: &Totals, kernels: &[&KernelTotal]) -> String {
    let counted = (1..)
        .zip(kernels)
        .take(super::summary::TOP_KERNELS)
        .filter(|(_, total)| !total.counters.is_empty());
    let (numbers, kernels): (Vec<String>, Vec<&KernelTotal>) =
        counted.take(KERNELS).map(|(number, total)| (format!("#{number}"), *total)).unzip();
    let shown = if recording.is_multiplexed() { usize::MAX } else { COUNTERS };
    let row = |(column, name): (usize, &String)| {
        let share = totals.coverage.get(&column).copied().unwrap_or(0) as f64
            / totals.dispatches().max(1) as f64;
        let means = kernels.iter().map(|total| mean(total, column));
        [name.clone(), format!("{:.1}%", 100.0 * share)]
            .into_iter()
            .chain(means)
            .chain([String::new()])
            .collect()
    };
    let header: Vec<&str> = ["Counter", "Coverage"]
        .into_iter()
        .chain(numbers.iter().map(String::as_str))
        .chain([""])
        .collect();
    let rows: Vec<Vec<String>> =
        recording.counters.iter().enumerate().take(shown).map(row).collect();
    let more = match recording.counters.len() - rows.len() {
        0 => String::new(),
        count => format!(" The files have {count} more."),
    };
    format!(
        "\n{}Means per counted call of each kernel. Coverage is the share of dispatches with a value.{more}\n",
        listing::align(&header, &rows)
    )
}

pub fn of_intervals(counters: &BTreeMap<String, Spread>) -> String {
    let row = |(name, it): (&String, &Spread)| {
        vec![
            name.clone(),
            it.intervals.to_string(),
            figure(it.sum / it.intervals as f64),
            figure(it.max),
            String::new(),
        ]
    };
    let rows: Vec<Vec<String>> = counters.iter().take(COUNTERS).map(row).collect();
    let more = if counters.len() > rows.len() {
        format!("The files have {} more.\n", counters.len() - rows.len())
    } else {
        String::new()
    };
    if rows.is_empty() {
        more
    } else {
        format!("\n{}{more}", listing::align(&["Counter", "Intervals", "Mean", "Max", ""], &rows))
    }
}
