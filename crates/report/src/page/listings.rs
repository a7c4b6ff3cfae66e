//! The source and the assembly of each sampled kernel, as much as a page can hold.

use std::collections::{BTreeMap, BTreeSet};

use recording::pc_samples::PcTables;
use serde_json::{Value, json};

use super::budget::Budget;
use crate::metrics::{PcMetrics, SampledKernel, Waves};

const MOST_KERNELS: usize = 40;
/// For each kernel. A longer one has its hottest instructions, with some on each side.
const MOST_INSTRUCTIONS: usize = 1000;
const AROUND: usize = 2;
const LINES_AROUND: u32 = 3;
const LONGEST_TEXT: usize = 200;

pub fn of(sampled: &PcMetrics, tables: &PcTables, budget: Budget) -> Value {
    let kernels = sampled.kernels.iter().take(budget.of(MOST_KERNELS));
    json!({
        "samples": sampled.all.samples,
        "kernel_count": sampled.kernels.len(),
        "kernels": Vec::from_iter(kernels.map(|kernel| listing(kernel, tables))),
    })
}

fn cut(text: &str) -> String {
    text.chars().take(LONGEST_TEXT).collect()
}

/// The indexes of the instructions to show, and whether some are left out.
fn shown(kernel: &SampledKernel, tables: &PcTables) -> (BTreeSet<usize>, bool) {
    let indexes = || kernel.instructions.iter().map(|it| it.index);
    let functions = BTreeMap::from_iter(
        indexes()
            .map(|it| tables.function_of(it))
            .map(|it| (it.start, it)),
    );
    if functions
        .values()
        .map(ExactSizeIterator::len)
        .sum::<usize>()
        <= MOST_INSTRUCTIONS
    {
        return (functions.into_values().flatten().collect(), false);
    }
    let around = |index: usize| {
        let function = tables.function_of(index);
        index.saturating_sub(AROUND).max(function.start)..function.end.min(index + AROUND + 1)
    };
    (
        indexes()
            .take(MOST_INSTRUCTIONS / (2 * AROUND + 1))
            .flat_map(around)
            .collect(),
        true,
    )
}

/// A row of either side is `[label, text, samples, activity, link]`. A line's link is its file's
/// name if it begins that file, and an instruction's is the index of its line.
fn listing(kernel: &SampledKernel, tables: &PcTables) -> Value {
    let (indexes, is_cut) = shown(kernel, tables);
    let mut lines: BTreeMap<(&str, u32), Option<&Waves>> = BTreeMap::new();
    for place in indexes
        .iter()
        .flat_map(|index| &tables.instructions[*index].own_line)
    {
        let around =
            place.line.saturating_sub(LINES_AROUND)..=place.line.saturating_add(LINES_AROUND);
        let known = tables
            .sources
            .get(&*place.file)
            .into_iter()
            .flat_map(|text| text.range(around.clone()));
        let numbers = known.map(|(number, _)| *number).chain([place.line]);
        lines.extend(numbers.map(|number| ((&*place.file, number), None)));
    }
    for line in &kernel.lines {
        lines
            .entry((&line.file, line.line))
            .and_modify(|waves| *waves = Some(&line.waves));
    }
    let row = |label: String, text: &str, waves: Option<&Waves>, link: Value| {
        json!([
            label,
            cut(text),
            waves.map_or(0, |it| it.samples),
            waves.and_then(|it| it.mostly.as_deref()).map(cut),
            link
        ])
    };
    let mut last_file = None;
    let source = lines.iter().map(|(&(file, number), waves)| {
        let text = tables.sources.get(file).and_then(|text| text.get(&number));
        let begun = (last_file.replace(file) != Some(file)).then(|| cut(file));
        row(
            number.to_string(),
            text.map_or("", String::as_str),
            *waves,
            json!(begun),
        )
    });
    let places = Vec::from_iter(lines.keys().copied());
    let by_index = BTreeMap::from_iter(kernel.instructions.iter().map(|it| (it.index, &it.waves)));
    let assembly = indexes.iter().map(|index| {
        let instruction = &tables.instructions[*index];
        let line = instruction
            .own_line
            .as_ref()
            .and_then(|it| places.binary_search(&(&it.file, it.line)).ok());
        let label = instruction.address.map(|address| format!("{address:x}"));
        row(
            label.unwrap_or_default(),
            &instruction.text,
            by_index.get(index).copied(),
            json!(line),
        )
    });
    json!({
        "name": cut(&kernel.name),
        "samples": kernel.waves.samples,
        "issued": kernel.waves.issued,
        "is_cut": is_cut,
        "source": Vec::from_iter(source),
        "assembly": Vec::from_iter(assembly),
    })
}
