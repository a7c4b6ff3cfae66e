//! The summary's tables of counters: their means in the counted kernels that took longest, or in the intervals of whole GPUs.

use std::collections::BTreeMap;

use recording::{KernelTotal, Recording, SeriesTotal, Totals};
use report::units::figure;

use crate::terminal::listing;

const KERNELS: usize = 6;
/// Unless they took turns, which is when their coverage matters.
const COUNTERS: usize = 16;

/// A kernel's cell for each of the first `columns` counters.
pub fn means(total: &KernelTotal, columns: usize) -> Vec<String> {
    let means = total.counters.all();
    (0..columns)
        .map(|column| listing::or_dash(means.get(&column).copied().map(figure)))
        .collect()
}

fn counted<'a>(kernels: &[&'a KernelTotal]) -> impl Iterator<Item = (usize, &'a KernelTotal)> {
    (1..)
        .zip(kernels.iter().copied())
        .filter(|(_, total)| !total.counters.is_empty())
}

/// The kernels that get a column, each with its place by time, from 1, in `kernels`.
pub fn shown<'a>(kernels: &[&'a KernelTotal]) -> Vec<(usize, &'a KernelTotal)> {
    counted(kernels).take(KERNELS).collect()
}

/// `kernels` is in the order of the table before it.
pub fn table(recording: &Recording, totals: &Totals, kernels: &[&KernelTotal]) -> String {
    let (numbers, columns): (Vec<String>, Vec<Vec<String>>) = (shown(kernels).into_iter())
        .map(|(number, total)| (format!("#{number}"), means(total, recording.counters.len())))
        .unzip();
    let shown = if recording.is_multiplexed() {
        usize::MAX
    } else {
        COUNTERS
    };
    let row = |(column, name): (usize, &String)| {
        let share = totals.coverage.get(&column).copied().unwrap_or(0) as f64
            / totals.dispatches().max(1) as f64;
        let means = columns.iter().map(|means| means[column].clone());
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
    let rows: Vec<Vec<String>> = recording
        .counters
        .iter()
        .enumerate()
        .take(shown)
        .map(row)
        .collect();
    let mut notes = vec![
        "Means per counted call of each kernel. Coverage is the share of dispatches with a value."
            .to_owned(),
    ];
    let more = [
        (
            recording.counters.len() - rows.len(),
            "more counter",
            "more counters",
        ),
        (
            counted(kernels).count() - numbers.len(),
            "more counted kernel",
            "more counted kernels",
        ),
    ];
    let more = more.iter().filter(|(count, ..)| *count > 0);
    let more =
        Vec::from_iter(more.map(|(count, one, many)| listing::counted(*count as u64, one, many)));
    if !more.is_empty() {
        notes.push(format!("The files have {}.", more.join(" and ")));
    }
    if recording.is_multiplexed() {
        let mut note = "Each launch shape weighs as its calls.".to_owned();
        if let rare @ 1.. = kernels
            .iter()
            .map(|total| total.counters.calls_of_rare_shapes())
            .sum()
        {
            note += &format!(
                " Shapes too rare to get every counter ({}) stand in for one another.",
                listing::counted(rare, "call", "calls")
            );
        }
        notes.push(note);
    }
    if kernels.iter().any(|total| total.counters.withholds_any()) {
        notes.push(format!("Note: {}.", recording::WITHHELD_MEANS));
    }
    format!("\n{}{}\n", listing::align(&header, &rows), notes.join("\n"))
}

pub fn of_intervals(counters: &BTreeMap<String, SeriesTotal>) -> String {
    let row = |(name, it): (&String, &SeriesTotal)| {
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
        format!(
            "\n{}{more}",
            listing::align(&["Counter", "Intervals", "Mean", "Max", ""], &rows)
        )
    }
}
