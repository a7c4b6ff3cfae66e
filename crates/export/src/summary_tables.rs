//! The tables of `--summary` and its companions, in rocprofv3's layout.

use regex_lite::Regex;

use crate::{Group, Stat, Stats, numbers};

/// A longer name stays whole and pushes its own row's cells to the right, so that it costs no other row anything.
const WIDEST_PADDING: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct SummaryTables {
    pub overall: bool,
    pub per_group: bool,
    /// A table for each, with the groups whose whole names match.
    pub patterns: Vec<String>,
    /// Its name, and the nanoseconds in one. `None` is nanoseconds.
    pub unit: Option<(&'static str, u64)>,
}

type Entries<'a> = (Group, Vec<(&'a str, &'a Stat)>);

fn whole_name(pattern: &str) -> Option<Regex> {
    Regex::new(&format!("^(?:{pattern})$")).ok()
}

impl SummaryTables {
    pub fn are_wanted(&self) -> bool {
        self.overall || self.per_group || !self.patterns.is_empty()
    }

    /// The patterns that match no group in `stats`.
    pub fn unmatched(&self, stats: &Stats) -> impl Iterator<Item = &String> {
        let names: Vec<&str> = stats.groups().map(|(group, _)| group.name()).collect();
        self.patterns.iter().filter(move |pattern| {
            !whole_name(pattern).is_some_and(|it| names.iter().any(|name| it.is_match(name)))
        })
    }

    pub fn render(&self, stats: &Stats) -> String {
        let all: Vec<Entries> = stats.groups().collect();
        let mut choices: Vec<Vec<&Entries>> = all
            .iter()
            .filter(|_| self.per_group)
            .map(|entries| vec![entries])
            .collect();
        for pattern in self.patterns.iter().flat_map(|pattern| whole_name(pattern)) {
            choices.push(
                all.iter()
                    .filter(|(group, _)| pattern.is_match(group.name()))
                    .collect(),
            );
        }
        let titled = |chosen: &Vec<&Entries>| {
            let names: Vec<&str> = chosen.iter().map(|(group, _)| group.name()).collect();
            self.table(&format!("{} SUMMARY", names.join(" + ")), chosen)
        };
        let overall = self
            .overall
            .then(|| self.table("SUMMARY", &all.iter().collect::<Vec<_>>()));
        choices.iter().map(titled).chain(overall).collect()
    }

    fn table(&self, title: &str, groups: &[&Entries]) -> String {
        if groups.is_empty() {
            return String::new();
        }
        // A kernel may have the name of the range that renamed it.
        let mut entries: Vec<(&str, (Group, Stat))> = (groups.iter())
            .flat_map(|(group, all)| all.iter().map(|(name, stat)| (*name, (*group, **stat))))
            .collect();
        entries.sort_by_key(|(name, _)| *name);
        entries.sort_by_key(|(_, (_, stat))| std::cmp::Reverse(stat.sum));
        let all = Stat::of_all(entries.iter().map(|(_, (_, stat))| stat));

        let (unit, scale) = self.unit.unwrap_or(("nsec", 1));
        let widest = |least: usize, lengths: &mut dyn Iterator<Item = usize>| {
            lengths
                .filter(|length| *length <= WIDEST_PADDING)
                .fold(least, usize::max)
        };
        let names = widest(40, &mut entries.iter().map(|(name, _)| name.len()));
        let widths = [
            names,
            widest(12, &mut groups.iter().map(|(group, _)| group.name().len())),
            15,
            15,
            15,
            13,
            15,
            15,
            15,
        ];
        let line = |cells: [String; 9], left: &dyn Fn(usize, usize) -> usize| {
            let padded = cells
                .iter()
                .zip(widths)
                .enumerate()
                .map(|(column, (cell, width))| {
                    let room = width.saturating_sub(cell.chars().count());
                    format!(
                        "{}{cell}{}",
                        " ".repeat(left(column, room)),
                        " ".repeat(room - left(column, room))
                    )
                });
            format!("| {} |\n", padded.collect::<Vec<_>>().join(" | "))
        };
        let header = [
            "NAME",
            "DOMAIN",
            "CALLS",
            "DURATION (u)",
            "AVERAGE (u)",
            "PERCENT (INC)",
            "MIN (u)",
            "MAX (u)",
            "STDDEV",
        ];
        let mut text = format!("\nROCPROFV3 {title}:\n\n")
            + &line(
                header.map(|name| name.replace("(u)", &format!("({unit})"))),
                &|_, room| room / 2,
            );
        text += &format!(
            "|{}|\n",
            widths.map(|width| "-".repeat(width + 2)).join("|")
        );
        for (name, (group, stat)) in entries {
            let [sum, min, max] = [stat.sum, stat.min, stat.max].map(|time| {
                if scale == 1 {
                    time.to_string()
                } else {
                    (time as f64 / scale as f64).to_string()
                }
            });
            let [mean, deviation] = [stat.mean(), stat.deviation()]
                .map(|time| numbers::scientific(time / scale as f64, 3));
            let (name, share) = (
                name.replace(char::is_control, " "),
                format!("{:.6}", stat.percent_of(&all)),
            );
            let cells = [
                name,
                group.name().to_owned(),
                stat.calls.to_string(),
                sum,
                mean,
                share,
                min,
                max,
                deviation,
            ];
            text += &line(cells, &|column, room| if column < 2 { 0 } else { room });
        }
        text + "\n"
    }
}
