//! The host's side of a profile: its threads, and what each did when.

use std::collections::HashMap;

use anyhow::Result;
use export::host::{CallTree, Host, HostTotals, Ranked};
use rustc_hash::FxHashMap;
use serde::Serialize;
use shard::host::{Activity, Tally};

use crate::profile::Names;

const RANKED: usize = 100;

#[derive(Default)]
pub(crate) struct Hosts {
    /// A thread's parent comes before it.
    pub threads: Vec<Thread>,
    pub tree: CallTree,
    pub sites: Names,
    pub totals: HostTotals,
    /// The longest of any host, in nanoseconds.
    pub period: u64,
}

pub(crate) struct Thread {
    pub hostname: String,
    pub about: export::host::Thread,
    /// Indexes of threads, and a node of the tree.
    pub parent: Option<usize>,
    pub leader: usize,
    pub spawned_at: Option<u32>,
    /// By their ends.
    pub samples: Vec<Sample>,
}

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub end: u64,
    pub nanoseconds: u64,
    pub node: u32,
    pub site: u32,
    pub activity: Activity,
}

#[derive(Serialize)]
pub struct HostReport {
    pub processes: u64,
    pub threads: u64,
    pub on_cpu_ns: u64,
    pub off_cpu_ns: u64,
    #[serde(flatten)]
    pub tally: Tally,
    pub functions: Vec<Ranked>,
    pub waits: Vec<Ranked>,
}

impl HostReport {
    /// `None` if nothing was sampled.
    pub fn new(totals: &HostTotals) -> Option<Self> {
        (totals.threads > 0).then(|| Self {
            processes: totals.processes,
            threads: totals.threads,
            on_cpu_ns: totals.on_cpu,
            off_cpu_ns: totals.off_cpu,
            tally: totals.tally,
            functions: totals.top_functions(RANKED),
            waits: totals.top_waits(RANKED),
        })
    }
}

impl Hosts {
    pub fn add(&mut self, host: &Host<'_>) -> Result<()> {
        let (nodes, first) = (self.tree.add(&host.stacks), self.threads.len());
        let indexes: FxHashMap<_, usize> = host.threads.keys().copied().zip(first..).collect();
        self.period = self.period.max(
            host.member
                .request
                .cpu
                .as_ref()
                .map_or(0, |cpu| cpu.period()),
        );
        self.threads.extend(host.threads.iter().map(|(id, thread)| {
            Thread {
                hostname: host.member.hostname().to_owned(),
                about: thread.clone(),
                parent: thread.parent.map(|parent| indexes[&parent]),
                leader: indexes[&thread.leader.unwrap_or(*id)],
                spawned_at: thread
                    .spawned_at
                    .and_then(|stack| nodes.get(&stack).copied()),
                samples: Vec::new(),
            }
        }));
        let mut sites = HashMap::new();
        host.for_each_sample(|_, sample| {
            if !matches!(sample.activity, Activity::Event(_)) {
                self.threads[indexes[&sample.task]].samples.push(Sample {
                    end: sample.time.0,
                    nanoseconds: sample.weight,
                    node: nodes.get(&sample.stack).copied().unwrap_or(0),
                    site: *sites
                        .entry(sample.stack)
                        .or_insert_with(|| self.sites.index(&host.stacks.site(sample.stack))),
                    activity: sample.activity,
                });
            }
            Ok(())
        })?;
        self.threads[first..].iter_mut().for_each(|thread| {
            thread
                .samples
                .sort_by_key(|sample| (sample.end, sample.activity == Activity::Running))
        });
        Ok(())
    }
}

impl Thread {
    /// Adds what it did in these stretches, which are in order, to sums by whether it ran and by site.
    pub fn during(&self, stretches: &[[u64; 2]], sums: &mut HashMap<(bool, u32), u64>) {
        for sample in &self.samples {
            // A block's times are exact. Any other sample counts in full where it was taken.
            let is_exact = sample.activity == Activity::Blocked;
            let start = sample
                .end
                .saturating_sub(if is_exact { sample.nanoseconds } else { 1 });
            let touched = stretches[stretches.partition_point(|[_, end]| *end <= start)..]
                .iter()
                .take_while(|[from, _]| *from < sample.end);
            let overlap: u64 = touched
                .map(|[from, to]| sample.end.min(*to) - start.max(*from))
                .sum();
            if overlap > 0 {
                let sum = sums
                    .entry((sample.activity == Activity::Running, sample.site))
                    .or_default();
                *sum = sum.saturating_add(if is_exact {
                    overlap
                } else {
                    sample.nanoseconds
                });
            }
        }
    }
}
