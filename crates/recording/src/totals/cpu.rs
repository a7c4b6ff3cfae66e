//! The totals of all CPU profiles together.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use shard::cpu::{Activity, SampleCounts, StackId};

use crate::cpu::CpuProfile;

#[derive(Debug, Default)]
pub struct CpuTotals {
    pub processes: u64,
    pub threads: u64,
    pub on_cpu: u64,
    pub off_cpu: u64,
    pub tally: SampleCounts,
    /// The time in each function itself, by the function's name and by line.
    running: HashMap<String, HashMap<Option<String>, u64>>,
    /// The time off the CPU, by the place that was waited in.
    blocked: HashMap<String, u64>,
}

#[derive(Serialize)]
pub struct NamedTime {
    pub name: String,
    pub total_ns: u64,
}

fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

fn longest(all: impl Iterator<Item = (String, u64)>, count: usize) -> Vec<NamedTime> {
    let mut all: Vec<NamedTime> = all
        .map(|(name, total_ns)| NamedTime { name, total_ns })
        .collect();
    all.sort_by(|one, other| {
        other
            .total_ns
            .cmp(&one.total_ns)
            .then_with(|| one.name.cmp(&other.name))
    });
    all.truncate(count);
    all
}

impl CpuTotals {
    pub(crate) fn add(&mut self, profile: &CpuProfile<'_>) {
        self.tally += profile.tally;
        for thread in profile.threads.values() {
            self.threads += 1;
            self.processes += u64::from(thread.leader.is_none());
            add(&mut self.on_cpu, thread.on_cpu);
            add(&mut self.off_cpu, thread.off_cpu);
        }
        let mut by_stack: BTreeMap<(Activity, StackId), u64> = BTreeMap::new();
        profile
            .weights
            .iter()
            .for_each(|((_, activity, stack), weight)| {
                add(by_stack.entry((*activity, *stack)).or_default(), *weight)
            });
        for ((activity, stack), weight) in by_stack {
            if activity == Activity::Running {
                let leaf = profile.stacks.leaf(stack);
                add(
                    self.running
                        .entry(leaf.function.to_owned())
                        .or_default()
                        .entry(leaf.line())
                        .or_default(),
                    weight,
                );
            } else if activity == Activity::Blocked {
                add(
                    self.blocked.entry(profile.stacks.site(stack)).or_default(),
                    weight,
                );
            }
        }
    }

    /// The functions with the most time of their own, each with its busiest line.
    pub fn top_functions(&self, count: usize) -> Vec<NamedTime> {
        let entry = |(name, lines): (&String, &HashMap<Option<String>, u64>)| {
            let line = lines
                .iter()
                .max_by_key(|(line, time)| (**time, *line))
                .and_then(|(line, _)| line.as_ref());
            let name = codeobj::abbreviate(name, 80)
                + &line.map(|line| format!(" ({line})")).unwrap_or_default();
            (
                name,
                lines
                    .values()
                    .fold(0, |sum: u64, time| sum.saturating_add(*time)),
            )
        };
        longest(self.running.iter().map(entry), count)
    }

    pub fn top_waits(&self, count: usize) -> Vec<NamedTime> {
        longest(
            self.blocked
                .iter()
                .map(|(name, time)| (name.clone(), *time)),
            count,
        )
    }
}
