//! Packing each kind of GPU's counters into groups that fit the hardware.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use counters::{Event, Metric};
use launch::Target;
use shard::CounterEvent;

use super::columns::Kind;
use crate::probe::{Blocks, Inquiry, are_alike};
use crate::terminal::failure::Failure;

type Group = BTreeSet<Event>;

/// A kind of GPU, with its events in groups that fit the hardware.
pub struct Packed {
    pub kind: Kind,
    /// One for each different GPU of this machine that is of the kind.
    blocks: Vec<Blocks>,
    pub groups: Vec<Group>,
}

fn as_requested(group: &Group) -> Vec<CounterEvent> {
    group.iter().map(CounterEvent::from).collect()
}

pub fn by_block<'a>(
    events: impl IntoIterator<Item = &'a Event>,
) -> BTreeMap<&'a str, Vec<&'a Event>> {
    let mut blocks: BTreeMap<&str, Vec<&Event>> = BTreeMap::new();
    events
        .into_iter()
        .for_each(|event| blocks.entry(&event.block).or_default().push(event));
    blocks
}

impl Packed {
    pub fn slots(&self, block: &str) -> usize {
        self.blocks
            .iter()
            .map(|blocks| blocks.slots(block))
            .min()
            .unwrap_or_else(|| counters::slots(block))
    }

    /// Returns whether that changed the groups.
    fn pack(&mut self) -> bool {
        let columns = &self.kind.columns;
        let mut groups = Vec::new();
        for named_together in BTreeSet::from_iter(columns.iter().map(|column| column.group)) {
            let metrics: Vec<&Group> = columns
                .iter()
                .filter(|column| column.group == named_together)
                .map(|column| &column.metric.events)
                .collect();
            groups.extend(counters::pack(&metrics, |block| self.slots(block)));
        }
        // Only counted dispatches have values, so constants alone need something to count.
        if groups.is_empty() && !columns.is_empty() {
            groups.push(Group::from([Event::always_there()]));
        }
        std::mem::replace(&mut self.groups, groups) != self.groups
    }

    fn inquiries(&self) -> Vec<Inquiry> {
        let local = &self.kind.local;
        let different = local.iter().enumerate().filter(|(index, gpu)| {
            !self.groups.is_empty() && !local[..*index].iter().any(|other| are_alike(gpu, other))
        });
        let inquiry = |(_, gpu): (usize, &rocm::topology::Agent)| Inquiry {
            node: gpu.node,
            blocks: by_block(self.groups.iter().flatten())
                .into_keys()
                .map(str::to_owned)
                .collect(),
            rehearsals: self.groups.iter().map(as_requested).collect(),
        };
        different.map(inquiry).collect()
    }

    fn check(&self) -> Result<(), String> {
        let arch = &self.kind.arch;
        for blocks in &self.blocks {
            if let Some(refusal) = &blocks.refusal {
                return Err(format!(
                    "these counters cannot be counted on {arch}: {refusal}"
                ));
            }
            for column in &self.kind.columns {
                if let Err(Some(cause)) = blocks.positions(&column.metric) {
                    return Err(format!("{} on {arch}: {cause}", column.name));
                }
            }
        }
        Ok(())
    }

    /// Why there is more than one group.
    pub fn limits(&self) -> String {
        let all: Group = self.groups.iter().flatten().cloned().collect();
        let over = counters::slots_taken(&all)
            .into_iter()
            .filter(|(block, taken)| *taken > self.slots(block));
        let limits: Vec<String> = over
            .map(|(block, _)| format!("{} {block}", self.slots(block)))
            .collect();
        if !limits.is_empty() {
            return format!(
                ", which counts at most {} counters at once",
                limits.join(" and ")
            );
        }
        counters::accumulated_twice(&all)
            .map(|[one, other]| format!(", which cannot count {} beside {}", one.name, other.name))
            .unwrap_or_default()
    }

    pub fn target(&self, groups: &[Group]) -> Target {
        Target {
            arch: self.kind.arch.clone(),
            device: self.kind.device,
            groups: groups.iter().map(as_requested).collect(),
            formulas: self
                .kind
                .columns
                .iter()
                .map(|column| (column.name.clone(), column.metric.expression.to_string()))
                .collect(),
        }
    }

    /// A metric that no one group gives.
    pub fn split_metric(&self) -> Option<&str> {
        let is_split = |metric: &Metric| {
            !self
                .groups
                .iter()
                .any(|group| metric.events.is_subset(group))
        };
        self.kind
            .columns
            .iter()
            .find(|column| is_split(&column.metric))
            .map(|column| column.name.as_str())
    }
}

/// Packs every job's kinds, within the limits that aqlprofile gives for this machine's GPUs.
pub fn pack(jobs: Vec<Vec<Kind>>, folders: &[PathBuf]) -> Result<Vec<Vec<Packed>>, Failure> {
    let packed = |kind| Packed {
        kind,
        blocks: Vec::new(),
        groups: Vec::new(),
    };
    let mut jobs: Vec<Vec<Packed>> = jobs
        .into_iter()
        .map(|kinds| kinds.into_iter().map(packed).collect())
        .collect();
    // The usual limits are tried first, so that one question is enough.
    while jobs
        .iter_mut()
        .flatten()
        .map(Packed::pack)
        .filter(|has_changed| *has_changed)
        .count()
        > 0
    {
        let inquiries: Vec<Vec<Inquiry>> = jobs.iter().flatten().map(Packed::inquiries).collect();
        let mut answers = Blocks::ask(folders, inquiries.concat()).into_iter();
        for (packed, asked) in jobs.iter_mut().flatten().zip(&inquiries) {
            packed.blocks = answers.by_ref().take(asked.len()).collect();
        }
    }
    jobs.iter()
        .flatten()
        .try_for_each(Packed::check)
        .map_err(Failure::usage)?;
    Ok(jobs)
}
