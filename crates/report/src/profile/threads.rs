//! The sampled threads of a profile, and what each did when.

use std::collections::HashMap;

use anyhow::Result;
use recording::call_stacks::CallTree;
use recording::cpu::CpuProfile;
use rustc_hash::FxHashMap;
use shard::cpu::Activity;

use super::name_table::Names;

#[derive(Default)]
pub struct SampledThreads {
    /// A thread's parent comes before the thread.
    pub threads: Vec<Thread>,
    pub tree: CallTree,
    /// The places that samples are put down to.
    pub sites: Names,
    /// The longest sampling period of any host, in nanoseconds.
    pub period: u64,
}

pub struct Thread {
    pub hostname: String,
    pub about: recording::cpu::Thread,
    /// The index of the thread that started this one.
    pub parent: Option<usize>,
    /// The index of the first thread of this one's process.
    pub leader: usize,
    /// A node of the tree.
    pub spawned_at: Option<u32>,
    /// In order of their ends.
    pub samples: Vec<ThreadSample>,
}

#[derive(Clone, Copy)]
pub struct ThreadSample {
    pub end: u64,
    pub nanoseconds: u64,
    pub node: u32,
    pub site: u32,
    pub activity: Activity,
}

impl SampledThreads {
    pub fn add(&mut self, profile: &CpuProfile<'_>) -> Result<()> {
        let nodes = self.tree.add(&profile.stacks);
        let first = self.threads.len();
        let indexes: FxHashMap<_, usize> = profile.threads.keys().copied().zip(first..).collect();
        self.period = self.period.max(profile.period());
        self.threads
            .extend(profile.threads.iter().map(|(id, thread)| {
                Thread {
                    hostname: profile.shard.hostname().to_owned(),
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
        profile.for_each_sample(|_, sample| {
            if !matches!(sample.activity, Activity::Event(_)) {
                self.threads[indexes[&sample.task]]
                    .samples
                    .push(ThreadSample {
                        end: sample.time.0,
                        nanoseconds: sample.weight,
                        node: nodes.get(&sample.stack).copied().unwrap_or(0),
                        site: *sites.entry(sample.stack).or_insert_with(|| {
                            self.sites.index(&profile.stacks.site(sample.stack))
                        }),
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
    /// Adds what the thread did in these stretches, which are in order, to sums by whether it ran
    /// and by site.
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
