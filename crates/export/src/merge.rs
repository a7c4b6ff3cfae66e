//! Turning each process's dispatches into rows, and handing them to the outputs.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use codeobj::Arch;
use shard::{CounterLayout, CounterValues, Dispatch, KernelId, NodeId, Queued, ShardReader};

use crate::csv::{self, DispatchFile};
use crate::kernels::Kernels;
use crate::row::{Exporter, Row};
use crate::run_json::run_json;
use crate::{AgentIndex, Member, NameStyle, Output, Problems, Recording, Totals, abbreviate};

/// Rows between two reports of progress.
const PROGRESS_STEP: usize = 1 << 14;
/// Unfinished kernels that a message names.
const NAMED: usize = 3;

#[derive(Clone, Debug)]
pub struct Options {
    pub output: Output,
    pub names: NameStyle,
    pub agent_index: AgentIndex,
}

#[derive(Debug)]
pub struct Merged {
    /// Empty if nothing was recorded; earlier files then stay as they are.
    pub files: Vec<PathBuf>,
    pub totals: Totals,
    /// Dispatches that were queued and not seen to end. They have no rows.
    pub unfinished: u64,
    pub problems: Problems,
}

/// Writes the recording's files. `progress` is told the bytes of shards read, and may stop the merge.
pub fn merge(
    recording: &Recording,
    options: &Options,
    progress: &mut dyn FnMut(u64) -> Result<()>,
) -> Result<Merged> {
    let (settings, output) = (&recording.settings, &options.output);
    let mut files = Vec::new();
    if settings.kernel_trace || recording.lacks_counters {
        files.push(DispatchFile::kernel_trace(output)?);
    }
    if !settings.counters.is_empty() {
        files.push(DispatchFile::counter_collection(output)?);
    }
    let merged = Merged {
        files: Vec::new(),
        totals: Totals::default(),
        unfinished: 0,
        problems: recording.problems.clone(),
    };
    let mut merge = Merge {
        recording,
        options,
        kernels: Kernels::new(options.names),
        files,
        merged,
        last_dispatch: 0,
        last_queue: 0,
    };
    let mut bytes_done = 0;
    for member in &recording.members {
        merge.member(member, &mut |bytes| progress(bytes_done + bytes))?;
        bytes_done += member.bytes;
    }

    let Merge { files, mut merged, .. } = merge;
    if merged.totals.dispatches() + merged.unfinished > 0 {
        let mut drafts: Vec<_> =
            files.into_iter().map(DispatchFile::finish).collect::<Result<_>>()?;
        drafts.push(csv::agent_info(output, &recording.agents)?);
        drafts.push(run_json(output, recording, &merged)?);
        merged.files = output.publish(drafts)?;
    }
    Ok(merged)
}

struct Merge<'a> {
    recording: &'a Recording,
    options: &'a Options,
    kernels: Kernels,
    files: Vec<DispatchFile>,
    merged: Merged,
    /// The highest ids so far. Each process's follow those of the one before.
    last_dispatch: u64,
    last_queue: u64,
}

impl Merge<'_> {
    fn member(
        &mut self,
        member: &Member,
        progress: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        let cannot_read = || format!("cannot read {}", member.path.display());
        let shard = ShardReader::open(&member.path).with_context(cannot_read)?;
        let definitions = shard.definitions().with_context(cannot_read)?;
        let records: HashMap<KernelId, _> =
            definitions.kernels.iter().map(|kernel| (kernel.id, kernel)).collect();
        let labelled = |agent| (agent, self.options.agent_index.label(agent));
        let agents: HashMap<NodeId, _> = self
            .recording
            .agents
            .on(member.hostname())
            .map(|agent| (agent.node, labelled(agent)))
            .collect();
        let (first_dispatch, first_queue) = (self.last_dispatch, self.last_queue);
        let mut indexes: HashMap<KernelId, usize> = HashMap::new();
        let mut unfinished = Unfinished::default();
        let mut counters = Vec::new();

        let mut dispatches = shard.dispatches().with_context(cannot_read)?;
        for count in 0.. {
            if count % PROGRESS_STEP == 0 {
                progress(dispatches.bytes_read())?;
            }
            let Some(Dispatch { queued, ended }) =
                dispatches.next().transpose().with_context(cannot_read)?
            else {
                break;
            };
            let agent = agents.get(&queued.node);
            let index = *indexes.entry(queued.kernel).or_insert_with(|| {
                let arch = agent.and_then(|(agent, _)| Arch::parse(&agent.name));
                self.kernels.index(records.get(&queued.kernel).copied(), arch)
            });
            let queue_id = first_queue + u64::from(queued.queue.0);
            self.last_dispatch = first_dispatch.saturating_add(queued.dispatch.0);
            self.last_queue = self.last_queue.max(queue_id);
            let Some(ended) = ended else {
                unfinished.add(&queued, index);
                continue;
            };
            counters.clear();
            if let Some((values, layout)) = ended
                .counters
                .as_ref()
                .and_then(|it| Some((it, definitions.layouts.get(&it.layout)?)))
            {
                sum_instances(layout, values, &mut counters);
            }
            let row = Row {
                process: member.process.as_ref(),
                agent,
                kernel: self.kernels.get(index),
                dispatch_id: self.last_dispatch,
                queue_id,
                queued: &queued,
                ended: &ended,
                counters: &counters,
            };
            self.merged.totals.row(&row)?;
            self.files.iter_mut().try_for_each(|file| file.row(&row))?;
        }

        let losses = &mut self.merged.problems.losses;
        if dispatches.damaged_bytes() > 0 {
            losses.insert(format!(
                "{} bytes of {} are damaged; its other records are kept",
                dispatches.damaged_bytes(),
                member.path.display()
            ));
        }
        if dispatches.unmatched() > 0 {
            losses.insert(format!(
                "{} dispatches of {} lack the record of their launch",
                dispatches.unmatched(),
                member.describe()
            ));
        }
        losses.extend(unfinished.describe(member, &self.kernels));
        self.merged.unfinished += unfinished.count;
        Ok(())
    }
}

fn sum_instances<'a>(
    layout: &'a CounterLayout,
    read: &CounterValues<'_>,
    sums: &mut Vec<(&'a str, u64)>,
) {
    sums.extend(layout.counters.iter().map(|counter| (counter.name.as_str(), 0)));
    for (instance, value) in layout.instances.iter().zip(read.values.iter()) {
        if let Some((_, sum)) = sums.get_mut(instance.counter as usize) {
            *sum = sum.saturating_add(*value);
        }
    }
    sums.sort_unstable();
}

/// A process's dispatches that were not seen to end.
#[derive(Default)]
struct Unfinished {
    count: u64,
    /// The first on each queue is the one that was running, or about to: its queue and kernel.
    first_on_queue: Vec<(shard::QueueId, usize)>,
}

impl Unfinished {
    fn add(&mut self, queued: &Queued, kernel: usize) {
        self.count += 1;
        if !self.first_on_queue.iter().any(|(queue, _)| *queue == queued.queue) {
            self.first_on_queue.push((queued.queue, kernel));
        }
    }

    fn describe(&self, member: &Member, kernels: &Kernels) -> Option<String> {
        let mut names: Vec<String> = Vec::new();
        for name in self
            .first_on_queue
            .iter()
            .map(|(_, kernel)| abbreviate(&kernels.get(*kernel).name, 100))
        {
            if names.len() < NAMED && !names.contains(&name) {
                names.push(name);
            }
        }
        let what = if self.count == 1 { "dispatch" } else { "dispatches" };
        (self.count > 0).then(|| {
            format!(
                "{} has {} {what} with no recorded end; in flight: {}",
                member.describe(),
                self.count,
                names.join("; ")
            )
        })
    }
}
