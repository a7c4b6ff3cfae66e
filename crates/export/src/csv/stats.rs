//! The files of `--stats`: one for each group, and one that compares the groups.

use anyhow::Result;

use super::table::{Cell, Table};
use crate::files::Kind;
use crate::staging::{Draft, Staging};
use crate::{Stat, Stats, numbers};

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

impl Stat {
    /// What the columns after `Calls` have for it.
    pub fn figures(&self, all: &Self) -> [String; 6] {
        let [mean, deviation] = [self.mean(), self.deviation()].map(numbers::statistic);
        let [sum, min, max] = [self.sum, self.min, self.max].map(|time| time.to_string());
        [
            sum,
            mean,
            numbers::percentage(self.percent_of(all)),
            min,
            max,
            deviation,
        ]
    }
}

fn file(staging: &Staging, kind: Kind, entries: &[(&str, &Stat)]) -> Result<Draft> {
    let (mut table, all) = (
        Table::new(staging.draft(kind)?, COLUMNS)?,
        Stat::of_all(entries.iter().map(|(_, stat)| *stat)),
    );
    for (name, stat) in entries {
        let numbers = stat.figures(&all);
        table.row(
            [(*name).into(), stat.calls.into()]
                .into_iter()
                .chain(numbers.iter().map(|it| Cell::Number(it))),
        )?;
    }
    table.finish()
}

pub fn stats(staging: &Staging, stats: &Stats) -> Result<Vec<Draft>> {
    let (mut drafts, mut totals) = (Vec::new(), Vec::new());
    for (group, entries) in stats.groups() {
        drafts.push(file(staging, group.about().stats, &entries)?);
        totals.push((
            group.name(),
            Stat::of_all(entries.iter().map(|(_, stat)| *stat)),
        ));
    }
    totals.sort_by_key(|(_, stat)| std::cmp::Reverse(stat.sum));
    drafts.push(file(
        staging,
        Kind::DomainStats,
        &totals
            .iter()
            .map(|(name, stat)| (*name, stat))
            .collect::<Vec<_>>(),
    )?);
    Ok(drafts)
}
