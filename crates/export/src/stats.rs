//! Statistics of durations, by group and name.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::Group;
use crate::row::{NameKey, Row, Traced};

/// In nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stat {
    pub calls: u64,
    pub sum: u64,
    pub squares: u128,
    pub min: u64,
    pub max: u64,
}

impl Stat {
    pub fn add(&mut self, nanoseconds: u64) {
        self.join(&Self {
            calls: 1,
            sum: nanoseconds,
            squares: u128::from(nanoseconds).pow(2),
            min: nanoseconds,
            max: nanoseconds,
        });
    }

    pub fn join(&mut self, other: &Self) {
        self.min = if self.calls == 0 {
            other.min
        } else {
            self.min.min(other.min)
        };
        self.max = self.max.max(other.max);
        self.calls += other.calls;
        self.sum = self.sum.saturating_add(other.sum);
        self.squares = self.squares.saturating_add(other.squares);
    }

    pub fn of_all<'a>(stats: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        stats.into_iter().for_each(|stat| all.join(stat));
        all
    }

    pub fn mean(&self) -> f64 {
        self.sum as f64 / self.calls.max(1) as f64
    }

    /// That of a sample. The subtraction is exact, where floats would cancel.
    pub fn variance(&self) -> f64 {
        let (calls, sum_squared) = (u128::from(self.calls.max(1)), u128::from(self.sum).pow(2));
        let spread = self.squares.saturating_sub(sum_squared / calls) as f64
            - (sum_squared % calls) as f64 / calls as f64;
        if self.calls < 2 {
            0.0
        } else {
            spread.max(0.0) / (self.calls - 1) as f64
        }
    }

    pub fn deviation(&self) -> f64 {
        self.variance().sqrt()
    }

    pub fn percent_of(&self, all: &Self) -> f64 {
        self.sum as f64 / all.sum.max(1) as f64 * 100.0
    }
}

#[derive(Debug, Default)]
pub struct Stats {
    stats: Vec<Stat>,
    by_name: BTreeMap<Group, BTreeMap<String, usize>>,
    by_key: FxHashMap<NameKey, usize>,
}

impl Stats {
    /// Keys hold for one process.
    pub(crate) fn forget_keys(&mut self) {
        self.by_key.clear();
    }

    pub(crate) fn row(&mut self, row: &Row<'_>) {
        self.add(
            Group::Kernel,
            Some(row.name_key()),
            row.name(),
            row.ended.nanoseconds,
        );
    }

    pub(crate) fn event(&mut self, traced: &Traced<'_>) {
        self.add(
            traced.kind.group,
            traced.name_key(),
            traced.name(),
            traced.event.nanoseconds,
        );
    }

    fn add(&mut self, group: Group, key: Option<NameKey>, name: &str, nanoseconds: u64) {
        let index = key
            .and_then(|key| self.by_key.get(&key).copied())
            .unwrap_or_else(|| {
                let names = self.by_name.entry(group).or_default();
                let index = names.get(name).copied().unwrap_or_else(|| {
                    self.stats.push(Stat::default());
                    *names.entry(name.to_owned()).or_insert(self.stats.len() - 1)
                });
                self.by_key.extend(key.map(|key| (key, index)));
                index
            });
        self.stats[index].add(nanoseconds);
    }

    /// Each group that has any, with its names from the longest total down.
    pub fn groups(&self) -> impl Iterator<Item = (Group, Vec<(&str, &Stat)>)> {
        self.by_name.iter().map(|(group, names)| {
            let mut entries: Vec<(&str, &Stat)> = names
                .iter()
                .map(|(name, index)| (name.as_str(), &self.stats[*index]))
                .collect();
            entries.sort_by_key(|(_, stat)| std::cmp::Reverse(stat.sum));
            (*group, entries)
        })
    }
}
