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
use crate::staging::Draft;
use crate::{AgentIndex, Member, NameStyle, Problems, Recording, Staging, Totals, abbreviate};

/// Rows between two reports of progress.
const PROGRESS_STEP: usize = 1 << 14;
/// Unfinished kernels that a message names.
const NAMED: usize = 3;

#[derive(Clone, Debug)]
pub struct Options {
    pub names: NameStyle,
    pub agent_index: AgentIndex,
}

#[derive(Debug, Default)]
pub struct Merged {
    /// Empty if nothing was recorded; earlier files then stay as they are.
    pub files: Vec<PathBuf>,
    pub totals: Totals,
    /// Dispatches that were queued and not seen to end. They have no rows.
    pub unfinished: u64,
    pub problems: Problems,
    /// Whether nothing was lost and no rank is missing.
    pub is_complete: bool,
}

/// Writes the recording's files, unless a later merge takes over.
///
/// `progress` is told the bytes of shards read, and may stop the merge.
pub fn merge(
    recording: &Recording,
    staging: &Staging,
    options: &Options,
    progress: &mut dyn FnMut(u64) -> Result<()>,
) -> Result<Option<Merged>> {
    let (mut merged, drafts) = match draft(recording, staging, options, progress) {
        Err(_) if staging.is_superseded() => return Ok(None),
        outcome => outcome?,
    };
    if !drafts.is_empty() {
        let Some(files) = staging.publish(drafts, recording.settings.started)? else {
            return Ok(None);
        };
        merged.files = files;
    }
    Ok(Some(merged))
}

fn draft(
    recording: &Recording,
    staging: &Staging,
    options: &Options,
    progress: &mut dyn FnMut(u64) -> Result<()>,
) -> Result<(Merged, Vec<Draft>)> {
    let mut files = Vec::new();
    if recording.kernel_trace {
        files.push(DispatchFile::kernel_trace(staging)?);
    }
    if !recording.counters.is_empty() {
        files.push(DispatchFile::counter_collection(staging)?);
    }
    let merged = Merged { problems: recording.problems.clone(), ..Merged::default() };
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
    merged.is_complete = merged.problems.losses.is_empty() && recording.missing_ranks.is_empty();
    if merged.totals.dispatches() + merged.unfinished == 0 {
        return Ok((merged, Vec::new()));
    }
    let mut drafts: Vec<_> = files.into_iter().map(DispatchFile::finish).collect::<Result<_>>()?;
    drafts.extend([
        csv::agent_info(staging, &recording.agents)?,
        run_json(staging, recording, &merged)?,
    ]);
    Ok((merged, drafts))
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
            let Some(mut ended) = ended else {
                unfinished.add(&queued, index);
                continue;
            };
            ended.start.0 = ended.start.0.saturating_add_signed(member.clock_shift);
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
        // The lanes of a running process are cut at slightly different moments.
        if dispatches.unmatched() > 0 && !member.is_running {
            losses.insert(format!(
                "{} dispatches of {} lack the record of their launch",
                dispatches.unmatched(),
                member.describe()
            ));
        }
        // After a loss of records, a dispatch without an end may well have ended.
        let is_whole =
            member.status.lost_records + member.status.missing_bytes + dispatches.damaged_bytes()
                == 0;
        losses.extend(unfinished.describe(member, &self.kernels, is_whole));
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

    fn describe(&self, member: &Member, kernels: &Kernels, is_whole: bool) -> Option<String> {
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
        let in_flight =
            if is_whole { format!("; in flight: {}", names.join("; ")) } else { String::new() };
        (self.count > 0).then(|| {
            format!(
                "{} has {} {what} with no recorded end{in_flight}",
                member.describe(),
                self.count
            )
        })
    }
}
