//! Packing each kind of GPU's counters into groups, and those into runs of the application.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use counters::{Event, Metric};
use shard::{CounterEvent, Target};

use super::columns::Kind;
use crate::cli::ReplayMode;
use crate::failure::Failure;
use crate::input::Job;
use crate::probe::{Blocks, Inquiry, are_alike};

type Group = BTreeSet<Event>;

/// A kind of GPU, with its events in groups that fit the hardware.
pub struct Packed {
    pub kind: Kind,
    /// One for each different GPU of this machine that is of the kind.
    blocks: Vec<Blocks>,
    pub groups: Vec<Group>,
}

fn as_requested(group: &Group) -> Vec<CounterEvent> {
    let event = |event: &Event| CounterEvent {
        name: event.name.clone(),
        block: event.block.clone(),
        event: event.number,
        accumulate: event.accumulate.map_or(0, |resolution| resolution as u32),
    };
    group.iter().map(event).collect()
}

pub fn by_block<'a>(
    events: impl IntoIterator<Item = &'a Event>,
) -> BTreeMap<&'a str, Vec<&'a Event>> {
    let mut blocks: BTreeMap<&str, Vec<&Event>> = BTreeMap::new();
    events.into_iter().for_each(|event| blocks.entry(&event.block).or_default().push(event));
    blocks
}

pub fn slots_taken(events: &[&Event]) -> usize {
    events.iter().map(|event| 1 + usize::from(event.accumulate.is_some())).sum()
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
            groups.push(Group::from([Event {
                block: "GRBM".to_owned(),
                number: 0,
                accumulate: None,
                name: "GRBM_COUNT".to_owned(),
            }]));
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
            blocks: by_block(self.groups.iter().flatten()).into_keys().map(str::to_owned).collect(),
            rehearsals: self.groups.iter().map(as_requested).collect(),
        };
        different.map(inquiry).collect()
    }

    fn check(&self) -> Result<(), String> {
        let arch = &self.kind.arch;
        for blocks in &self.blocks {
            if let Some(refusal) = &blocks.refusal {
                return Err(format!("these counters cannot be counted on {arch}: {refusal}"));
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
    fn limits(&self) -> String {
        let all: Group = self.groups.iter().flatten().cloned().collect();
        let over = by_block(&all)
            .into_iter()
            .filter(|(block, events)| slots_taken(events) > self.slots(block));
        let limits: Vec<String> =
            over.map(|(block, _)| format!("{} {block}", self.slots(block))).collect();
        if limits.is_empty() {
            String::new()
        } else {
            format!(", which counts at most {} counters at once", limits.join(" and "))
        }
    }

    fn target(&self, groups: &[Group]) -> Target {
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
    fn split_metric(&self) -> Option<&str> {
        let is_split =
            |metric: &Metric| !self.groups.iter().any(|group| metric.events.is_subset(group));
        self.kind
            .columns
            .iter()
            .find(|column| is_split(&column.metric))
            .map(|column| column.name.as_str())
    }
}

/// Packs every job's kinds, within the limits that aqlprofile gives for this machine's GPUs.
pub fn pack(jobs: Vec<Vec<Kind>>, rocm_root: Option<&Path>) -> Result<Vec<Vec<Packed>>, Failure> {
    let packed = |kind| Packed { kind, blocks: Vec::new(), groups: Vec::new() };
    let mut jobs: Vec<Vec<Packed>> =
        jobs.into_iter().map(|kinds| kinds.into_iter().map(packed).collect()).collect();
    // The usual limits are tried first, so that one question is enough.
    while jobs.iter_mut().flatten().map(Packed::pack).filter(|has_changed| *has_changed).count() > 0
    {
        let inquiries: Vec<Vec<Inquiry>> = jobs.iter().flatten().map(Packed::inquiries).collect();
        let mut answers = Blocks::ask(rocm_root, inquiries.concat()).into_iter();
        for (packed, asked) in jobs.iter_mut().flatten().zip(&inquiries) {
            packed.blocks = answers.by_ref().take(asked.len()).collect();
        }
    }
    jobs.iter().flatten().try_for_each(Packed::check).map_err(Failure::usage)?;
    Ok(jobs)
}

/// One job's counters, and how they are collected.
#[derive(Default)]
pub struct Schedule {
    pub kinds: Vec<Packed>,
    pub takes_turns: bool,
}

impl Schedule {
    /// The kinds that the user will have meant: this machine's, else the usual ones, else all.
    pub fn likely(&self) -> Vec<&Packed> {
        let tests: [fn(&Kind) -> bool; 3] = [
            |kind| !kind.local.is_empty(),
            |kind| counters::ARCHITECTURES.contains(&kind.arch.as_str()),
            |_| true,
        ];
        let mut candidates = tests
            .iter()
            .map(|test| self.kinds.iter().filter(|packed| test(&packed.kind)).collect::<Vec<_>>());
        candidates.find(|kinds| !kinds.is_empty()).unwrap_or_default()
    }

    pub fn counters(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let mut kinds = self.likely();
        kinds.sort_by_key(|packed| std::cmp::Reverse(packed.kind.columns.len()));
        kinds
            .iter()
            .flat_map(|packed| &packed.kind.columns)
            .map(|column| column.name.clone())
            .filter(|name| seen.insert(name.clone()))
            .collect()
    }

    /// The error says what the flags must allow.
    pub fn check(&self, job: &Job) -> Result<(), String> {
        let likely: Vec<&Packed> =
            self.likely().into_iter().filter(|packed| !packed.groups.is_empty()).collect();
        let refusal = |packed: &&Packed| {
            let (arch, count) = (&packed.kind.arch, packed.groups.len());
            match packed.split_metric() {
                Some(name) if self.takes_turns => Some(format!(
                    "{name} needs more than one pass on {arch}, so it cannot take turns; use --replay-mode application"
                )),
                _ if count == 1
                    || self.takes_turns
                    || job.flags.counting.replay_mode == Some(ReplayMode::Application) =>
                {
                    None
                }
                _ => Some(format!(
                    "these counters need {count} passes on {arch}{}. Add --replay-mode application to run the application {count} times, \
                     or --multiplex to have them take turns in one run",
                    packed.limits()
                )),
            }
        };
        let refusals: Vec<String> = likely.iter().filter_map(refusal).collect();
        // Without a GPU here, it is enough that some architecture can.
        let is_fatal = likely.iter().any(|packed| !packed.kind.local.is_empty())
            || refusals.len() == likely.len();
        refusals.into_iter().next().filter(|_| is_fatal).map_or(Ok(()), Err)
    }

    /// The targets of each run of the application.
    pub fn passes(&self, job: &Job) -> Vec<Vec<Target>> {
        if self.takes_turns {
            return vec![
                self.kinds
                    .iter()
                    .filter(|packed| packed.split_metric().is_none())
                    .map(|packed| packed.target(&packed.groups))
                    .collect(),
            ];
        }
        let most = self
            .likely()
            .iter()
            .map(|packed| packed.groups.len())
            .max()
            .filter(|_| job.flags.counting.replay_mode.is_some());
        let count = most.unwrap_or(1).max(1);
        let kinds = || self.kinds.iter().filter(|packed| packed.groups.len() <= count);
        (0..count)
            .map(|pass| {
                kinds()
                    .map(|packed| packed.target(packed.groups.get(pass..=pass).unwrap_or_default()))
                    .collect()
            })
            .collect()
    }
}
