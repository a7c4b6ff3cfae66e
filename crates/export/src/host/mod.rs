//! What one launcher sampled of its application's threads.

mod folded;
mod stacks;
mod totals;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use shard::host::{Activity, HostRecord, Sample, StackId, Tally, TaskId};
use shard::{ShardReader, Timestamp};

use crate::Member;
pub use folded::FoldedFiles;
pub use stacks::{CallTree, Frame, Stacks};
pub use totals::{HostTotals, Ranked};

pub struct Host<'a> {
    pub member: &'a Member,
    shard: ShardReader,
    pub stacks: Stacks,
    /// A thread's parent comes before it.
    pub threads: BTreeMap<TaskId, Thread>,
    /// The weights of all samples. Time off the CPU is all under [`Activity::Blocked`].
    pub weights: BTreeMap<(TaskId, Activity, StackId), u64>,
    pub tally: Tally,
    pub(crate) damaged_bytes: u64,
}

#[derive(Clone, Default)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
    /// Its process's first thread, and latest command.
    pub leader: Option<TaskId>,
    pub command: Vec<String>,
    pub parent: Option<TaskId>,
    pub spawned_at: Option<StackId>,
    pub start: u64,
    /// If it was not seen to end, its last sample's time.
    pub end: u64,
    pub on_cpu: u64,
    pub off_cpu: u64,
    pub rank: Option<u32>,
    /// As in [`crate::Scope`].
    pub id_offset: u64,
}

impl Thread {
    pub fn program(&self) -> &str {
        self.command
            .first()
            .map_or(&self.name, |word| stacks::file_name(word))
    }
}

impl<'a> Host<'a> {
    pub fn open(member: &'a Member) -> Result<Self> {
        let shard = ShardReader::open(&member.path).with_context(|| member.cannot_read())?;
        let (mut stacks, mut tally) = (Stacks::default(), Tally::default());
        let (mut threads, mut weights) = (BTreeMap::<TaskId, Thread>::new(), BTreeMap::new());
        let shifted = |time: Timestamp| time.0.saturating_add_signed(member.clock_shift);
        let mut records = shard.host_records();
        for record in &mut records {
            match record.with_context(|| member.cannot_read())? {
                HostRecord::Text(id, text) => drop(stacks.texts.insert(id, text)),
                HostRecord::Location(id, location) => drop(stacks.locations.insert(id, location)),
                HostRecord::Stack {
                    id,
                    caller,
                    location,
                } => _ = stacks.links.insert(id, (caller, location)),
                HostRecord::Tally(so_far) => tally = so_far,
                HostRecord::Began(task) => {
                    let parent = task
                        .parent
                        .filter(|parent| *parent < task.id && threads.contains_key(parent));
                    let inherited = parent.map(|parent| &threads[&parent]);
                    // The command is kept with the process's first thread until all are known.
                    let leader = match task.pid == task.tid {
                        true => None,
                        false => threads
                            .iter()
                            .rev()
                            .find(|(_, it)| it.pid == task.pid)
                            .map(|(id, it)| it.leader.unwrap_or(*id)),
                    };
                    let command = inherited
                        .filter(|_| leader.is_none())
                        .map(|it| it.leader.map_or(it, |id| &threads[&id]).command.clone());
                    let thread = Thread {
                        pid: task.pid,
                        tid: task.tid,
                        name: inherited.map(|it| it.name.clone()).unwrap_or_default(),
                        leader,
                        command: command.unwrap_or_default(),
                        parent,
                        spawned_at: task.spawned_at,
                        start: shifted(task.start),
                        end: shifted(task.start),
                        ..Thread::default()
                    };
                    threads.insert(task.id, thread);
                }
                HostRecord::Named(id, name) => threads.entry(id).or_default().name = name,
                HostRecord::Command(id, words) => {
                    threads.entry(id).or_default().command = member.request.as_recorded(words)
                }
                HostRecord::Ended(id, time) => {
                    let thread = threads.entry(id).or_default();
                    thread.end = thread.end.max(shifted(time));
                }
                HostRecord::Sample(Sample {
                    task,
                    activity,
                    time,
                    weight,
                    stack,
                }) => {
                    let activity = if activity == Activity::BlockedBriefly {
                        Activity::Blocked
                    } else {
                        activity
                    };
                    let (thread, sum) = (
                        threads.entry(task).or_default(),
                        weights.entry((task, activity, stack)).or_insert(0u64),
                    );
                    *sum = sum.saturating_add(weight);
                    thread.end = thread.end.max(shifted(time));
                    match activity {
                        Activity::Running => thread.on_cpu = thread.on_cpu.saturating_add(weight),
                        Activity::Blocked => thread.off_cpu = thread.off_cpu.saturating_add(weight),
                        _ => {}
                    }
                }
            }
        }
        let damaged_bytes = records.unread.damaged_bytes;
        Ok(Self {
            member,
            shard,
            stacks,
            threads,
            weights,
            tally,
            damaged_bytes,
        })
    }

    /// The first thread of a thread's process, which has its command.
    pub fn process_of<'b>(&'b self, thread: &'b Thread) -> &'b Thread {
        thread
            .leader
            .and_then(|leader| self.threads.get(&leader))
            .unwrap_or(thread)
    }

    pub fn event_name(&self, index: u32) -> &str {
        self.member
            .request
            .cpu
            .as_ref()
            .and_then(|cpu| cpu.events.get(index as usize))
            .map_or("event", |(name, _)| name)
    }

    /// Hands over every sample with its thread. A block that was recorded in pieces comes whole, and so may come late.
    pub fn for_each_sample(
        &self,
        mut take: impl FnMut(&Thread, Sample) -> Result<()>,
    ) -> Result<()> {
        let mut blocks: FxHashMap<TaskId, Sample> = FxHashMap::default();
        let mut take = |sample: Sample| {
            self.threads
                .get(&sample.task)
                .map_or(Ok(()), |thread| take(thread, sample))
        };
        for record in self.shard.host_records() {
            let HostRecord::Sample(mut sample) =
                record.with_context(|| self.member.cannot_read())?
            else {
                continue;
            };
            sample.time.0 = sample.time.0.saturating_add_signed(self.member.clock_shift);
            if sample.activity != Activity::Blocked {
                take(sample)?;
                continue;
            }
            sample.weight = sample.weight.min(sample.time.0);
            match blocks.remove(&sample.task) {
                Some(before)
                    if (before.time.0, before.stack)
                        == (sample.time.0 - sample.weight, sample.stack) =>
                {
                    sample.weight += before.weight
                }
                before => before.map_or(Ok(()), &mut take)?,
            }
            blocks.insert(sample.task, sample);
        }
        let mut last = Vec::from_iter(blocks.into_values());
        last.sort_by_key(|sample| sample.task);
        last.into_iter().try_for_each(take)
    }
}
