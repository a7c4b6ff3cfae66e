//! The files of `--stats`: one for each group, and one that compares the groups.

use std::cmp::Reverse;

use anyhow::Result;
use recording::files::FileKind;
use recording::{Durations, Statistics};

use super::table::{Cell, Table};
use crate::drafts::{Draft, Drafts};
use crate::rocprofv3::numbers;

pub const COLUMNS: [&str; 8] = [
    "Name",
    "Calls",
    "TotalDurationNs",
    "AverageNs",
    "Percentage",
    "MinNs",
    "MaxNs",
    "StdDev",
];

/// The cells after `Calls`, for a part of `all`.
pub fn figures(part: &Durations, all: &Durations) -> [String; 6] {
    [
        part.sum.to_string(),
        numbers::statistic(part.mean()),
        numbers::percentage(part.percent_of(all)),
        part.min.to_string(),
        part.max.to_string(),
        numbers::statistic(part.deviation()),
    ]
}

fn total(entries: &[(&str, Durations)]) -> Durations {
    Durations::of_all(entries.iter().map(|(_, durations)| durations))
}

fn write_file(draft: Draft, entries: &[(&str, Durations)]) -> Result<Draft> {
    let mut table = Table::new(draft, COLUMNS)?;
    let all = total(entries);
    for (name, durations) in entries {
        let figures = figures(durations, &all);
        let first = [Cell::Text(name), durations.calls.into()];
        table.row(
            first
                .into_iter()
                .chain(figures.iter().map(|figure| Cell::Number(figure))),
        )?;
    }
    table.finish()
}

pub fn write(drafts: &Drafts, statistics: &Statistics) -> Result<Vec<Draft>> {
    let mut written = Vec::new();
    let mut totals = Vec::new();
    for (group, entries) in &statistics.groups {
        written.push(write_file(drafts.create(group.facts().stats)?, entries)?);
        totals.push((group.name(), total(entries)));
    }
    totals.sort_by_key(|(_, durations)| Reverse(durations.sum));
    written.push(write_file(drafts.create(FileKind::DomainStats)?, &totals)?);
    Ok(written)
}
