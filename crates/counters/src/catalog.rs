//! The counters of each architecture.

/// A row per counter: its name, block, event number on each architecture (or `-`) and description.
const BUILT_IN: &str = include_str!("builtin.tsv");

/// How many counters each block can count at once on gfx90a, gfx942 and gfx950.
const SLOTS: [(&str, usize); 5] = [("GRBM", 2), ("SQ", 8), ("TA", 2), ("TCC", 4), ("TCP", 4)];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counter {
    pub name: String,
    /// The hardware block that counts it.
    pub block: String,
    pub event: u32,
    pub description: String,
}

#[derive(Clone, Debug)]
pub struct Catalog {
    pub arch: String,
    /// Sorted by name.
    pub counters: Vec<Counter>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("no counters are known for {0}; the built-in table has {known}", known = Catalog::architectures().join(", "))]
pub struct UnknownArchitecture(pub String);

impl Catalog {
    /// The architectures of the built-in table.
    pub fn architectures() -> Vec<&'static str> {
        let header = BUILT_IN.lines().next().unwrap_or_default();
        header.split('\t').filter(|column| column.starts_with("gfx")).collect()
    }

    pub fn built_in(arch: &str) -> Result<Self, UnknownArchitecture> {
        let column = Self::architectures().iter().position(|known| *known == arch);
        let column = column.ok_or_else(|| UnknownArchitecture(arch.to_owned()))?;
        let parse = |row: &str| {
            let cells: Vec<&str> = row.split('\t').collect();
            let [name, block, events @ .., description] = cells.as_slice() else { return None };
            Some(Counter {
                name: (*name).to_owned(),
                block: (*block).to_owned(),
                event: events.get(column)?.parse().ok()?,
                description: (*description).to_owned(),
            })
        };
        let mut counters: Vec<Counter> = BUILT_IN.lines().skip(1).filter_map(parse).collect();
        counters.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(Self { arch: arch.to_owned(), counters })
    }

    pub fn find(&self, name: &str) -> Option<&Counter> {
        self.counters.iter().find(|counter| counter.name.eq_ignore_ascii_case(name))
    }

    pub fn slots(&self, block: &str) -> Option<usize> {
        SLOTS.iter().find(|(name, _)| *name == block).map(|(_, slots)| *slots)
    }
}

/// Up to three of the `known` names that `name` may be a misspelling of, the likeliest first.
pub fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let name = name.to_ascii_uppercase();
    let mut near: Vec<(f64, &str)> = known
        .map(|known| {
            (strsim::normalized_damerau_levenshtein(&name, &known.to_ascii_uppercase()), known)
        })
        .filter(|(likeness, known)| *likeness >= 0.6 || known.contains(&name))
        .collect();
    near.sort_by(|left, right| right.0.total_cmp(&left.0));
    let best = near.first().map_or(0.0, |(likeness, _)| *likeness);
    near.iter()
        .take(3)
        .filter(|(likeness, _)| *likeness > best - 0.15)
        .map(|(_, name)| *name)
        .collect()
}
