//! Turning each process's dispatches into rows, and handing them to the outputs.

use std::collections::HashMap;

use anyhow::{Context, Result};
use codeobj::Arch;
use shard::{Dispatch, Dispatches, KernelId, NodeId};

use crate::join::{Join, Source, pair_processes};
use crate::kernels::Kernels;
use crate::metrics::Evaluator;
use crate::plausibility::Plausibility;
use crate::row::{Exporter, Row};
use crate::unfinished::Unfinished;
use crate::{Member, Merged, Options, Recording};

/// Rows between two reports of progress.
const PROGRESS_STEP: usize = 1 << 14;

pub struct Stream<'a, 'b> {
    recording: &'a Recording,
    options: &'a Options,
    exporters: &'a mut [Box<dyn Exporter + 'b>],
    kernels: Kernels,
    merged: Merged,
    plausibility: Plausibility,
    later_passes: usize,
    /// Rows that some pass has no match for, and later passes' dispatches that have no row.
    unmatched: u64,
    surplus: u64,
    /// The highest ids so far. Each process's follow those of the one before.
    last_dispatch: u64,
    last_queue: u64,
}

impl<'a, 'b> Stream<'a, 'b> {
    pub fn new(
        recording: &'a Recording,
        options: &'a Options,
        exporters: &'a mut [Box<dyn Exporter + 'b>],
    ) -> Self {
        Self {
            recording,
            options,
            exporters,
            kernels: Kernels::new(options.names),
            merged: Merged { problems: recording.problems.clone(), ..Merged::default() },
            plausibility: Plausibility::default(),
            later_passes: recording.passes().len().saturating_sub(1),
            unmatched: 0,
            surplus: 0,
            last_dispatch: 0,
            last_queue: 0,
        }
    }

    pub fn run(mut self, progress: &mut dyn FnMut(u64) -> Result<()>) -> Result<Merged> {
        let (paired, left_over) = pair_processes(self.recording);
        let mut bytes_done = 0;
        for (member, later) in paired {
            let first = Source::open(member)?;
            let later = later.into_iter().map(Source::open).collect::<Result<Vec<_>>>()?;
            self.process(&first, &later, &mut |bytes| progress(bytes_done + bytes))?;
            bytes_done += later.iter().fold(member.bytes, |sum, source| sum + source.member.bytes);
        }
        for member in left_over {
            self.surplus += Source::open(member)?
                .shard
                .dispatches()
                .with_context(|| member.cannot_read())?
                .count() as u64;
        }
        let warnings = &mut self.merged.problems.warnings;
        warnings.extend(self.plausibility.warnings(&self.recording.counters));
        if self.unmatched > 0 {
            warnings.insert(format!(
                "{} of {} dispatches have empty cells, since some pass did not run them with the same code and shape",
                self.unmatched, self.merged.totals.dispatches()
            ));
        }
        if self.surplus > 0 {
            warnings.insert(format!(
                "later passes ran {} dispatches that the first did not; these have no rows",
                self.surplus
            ));
        }
        Ok(self.merged)
    }

    fn process(
        &mut self,
        first: &Source,
        later: &[Source],
        progress: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        let member = first.member;
        let cannot_read = || member.cannot_read();
        let records: HashMap<KernelId, _> =
            first.definitions.kernels.iter().map(|kernel| (kernel.id, kernel)).collect();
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
        let mut evaluator = Evaluator::new(self.recording);
        let mut join = Join::new(first, later).with_context(cannot_read)?;

        let mut dispatches = first.shard.dispatches().with_context(cannot_read)?;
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
            let matches = join.seek(&queued).with_context(cannot_read)?;
            let Some(mut ended) = ended else {
                unfinished.add(&queued, index);
                continue;
            };
            self.unmatched += u64::from(matches < self.later_passes);
            ended.start.0 = ended.start.0.saturating_add_signed(member.clock_shift);
            let own = ended.counters.as_ref().and_then(|values| first.reading(values));
            let readings: Vec<_> = own.into_iter().chain(join.readings()).collect();
            let row = Row {
                process: member.process.as_ref(),
                agent,
                kernel: self.kernels.get(index),
                dispatch_id: self.last_dispatch,
                queue_id,
                queued: &queued,
                ended: &ended,
                counters: &evaluator.measure(queued.node, first.agent(queued.node), &readings),
            };
            self.merged.totals.add(&row);
            if !self.recording.counters.is_empty() {
                self.plausibility.add(&row, self.recording.counters.len());
            }
            self.exporters.iter_mut().try_for_each(|exporter| exporter.row(&row))?;
        }

        self.surplus += join.surplus;
        self.merged.problems.losses.append(&mut evaluator.faults);
        join.damage().for_each(|(member, bytes)| self.note_damage(member, bytes));
        self.note_losses(member, &dispatches, &unfinished);
        Ok(())
    }

    fn note_damage(&mut self, member: &Member, bytes: u64) {
        if bytes > 0 {
            self.merged.problems.losses.insert(format!(
                "{bytes} bytes of {} are damaged; its other records are kept",
                member.path.display()
            ));
        }
    }

    fn note_losses(&mut self, member: &Member, dispatches: &Dispatches, unfinished: &Unfinished) {
        self.note_damage(member, dispatches.damaged_bytes());
        let losses = &mut self.merged.problems.losses;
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
    }
}
