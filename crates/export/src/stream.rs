//! Turning each process's dispatches and events into rows, and handing them to the outputs.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::{Context, Result};
use codeobj::Arch;
use rustc_hash::FxHashMap;
use shard::{Dispatch, Dispatches, Ended, Event, EventKind, KernelId, LabelId, Queued, Timestamp};

use crate::host::Host;
use crate::join::{Gaps, Join, Source, pair_processes};
use crate::kernels::Kernels;
use crate::metrics::{Evaluator, Values};
use crate::plausibility::Plausibility;
use crate::row::{Exporter, Row, Scope, Traced};
use crate::stats::Stats;
use crate::unclosed::Unclosed;
use crate::unfinished::Unfinished;
use crate::{Member, Merged, Options, Recording, batches, cores, filters, groups};

/// Linux gives no process or thread an id as high.
const ID_LIMIT: u64 = 1 << 22;
/// Fewer rows than this are not worth a thread for each output.
const WORTH_THREADS: usize = 256;

pub struct Stream<'a, 'b> {
    recording: &'a Recording,
    options: &'a Options,
    exporters: &'a mut [Box<dyn Exporter + 'b>],
    kernels: Kernels,
    merged: Merged,
    plausibility: Plausibility,
    later_passes: usize,
    gaps: Gaps,
    unclosed: Unclosed,
    /// The end of the present process's last dispatch, on its own clock.
    last_end: Timestamp,
    /// The highest so far. Each process's follow those of the one before.
    last: Ids,
    /// For each process id so far, how many processes have had it.
    pids: HashMap<u32, u64>,
    /// By host and process id, the offset of its ids and its rank, so that its samples join it.
    known: HashMap<(&'a str, u32), (u64, Option<u32>)>,
}

#[derive(Clone, Copy, Default)]
struct Ids {
    dispatch: u64,
    correlation: u64,
    queue: u64,
}

/// A dispatch that has its ids and its values, and is about to be a row.
struct Numbered<'a> {
    queued: &'a Queued,
    ended: &'a Ended<'static>,
    kernel: usize,
    ids: Ids,
    values: Option<Values>,
}

/// An id of a process whose own begin after `first`. It raises `last` if it is higher.
fn renumber(own: u64, first: u64, last: &mut u64) -> u64 {
    let id = first.saturating_add(own);
    *last = id.max(*last);
    id
}

fn next_offset(pids: &mut HashMap<u32, u64>, pid: u32) -> u64 {
    let count = pids.entry(pid).or_default();
    *count += 1;
    (*count - 1) * ID_LIMIT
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
            merged: Merged {
                problems: recording.problems.clone(),
                stats: options.needs_stats().then(Stats::default),
                ..Merged::default()
            },
            plausibility: Plausibility::default(),
            later_passes: recording.passes().len().saturating_sub(1),
            gaps: Gaps::default(),
            unclosed: Unclosed::default(),
            last_end: Timestamp(0),
            last: Ids::default(),
            pids: HashMap::new(),
            known: HashMap::new(),
        }
    }

    pub fn run(mut self, progress: &mut dyn FnMut(u64) -> Result<()>) -> Result<Merged> {
        let (paired, left_over) = pair_processes(self.recording);
        let mut bytes_done = 0;
        for (member, later) in paired {
            let first = Source::open(member)?;
            let later = later
                .into_iter()
                .map(Source::open)
                .collect::<Result<Vec<_>>>()?;
            let pid = member.process.as_ref().map_or(0, |process| process.pid);
            let id_offset = next_offset(&mut self.pids, pid);
            self.known.insert(
                (member.hostname(), pid),
                (id_offset, member.rank().map(|rank| rank.index)),
            );
            self.process(&first, &later, id_offset, &mut |bytes| {
                progress(bytes_done + bytes)
            })?;
            bytes_done += later
                .iter()
                .fold(member.bytes, |sum, source| sum + source.member.bytes);
        }
        for member in &self.recording.hosts {
            self.host(member)?;
            bytes_done += member.bytes;
            progress(bytes_done)?;
        }
        for member in left_over {
            self.gaps.surplus += Source::open(member)?
                .shard
                .dispatches()
                .with_context(|| member.cannot_read())?
                .count() as u64;
        }
        let warnings = &mut self.merged.problems.warnings;
        warnings.extend(self.plausibility.warnings(&self.recording.counters));
        // A process that said why it has no samples knows better.
        warnings.extend(
            self.merged
                .intervals
                .warning()
                .filter(|_| !self.recording.has_stated_loss),
        );
        let first_pass = self.recording.passes().first().copied();
        if self
            .recording
            .members
            .iter()
            .any(|it| it.request.device.is_some() && Some(it.request.pass.index) > first_pass)
        {
            warnings.insert(
                "the counter samples of later passes are only under their own folders".to_owned(),
            );
        }
        warnings.extend(self.unclosed.warning());
        let Merged {
            totals, problems, ..
        } = &mut self.merged;
        self.gaps
            .state(self.recording, totals.dispatches(), problems);
        filters::check(self.recording, problems)?;
        // Any other loss may be why a counter has no value.
        if problems.losses.is_empty() || self.recording.is_multiplexed() {
            problems
                .losses
                .extend(totals.missed_counters(self.recording));
        }
        Ok(self.merged)
    }

    fn process(
        &mut self,
        first: &Source,
        later: &[Source],
        id_offset: u64,
        progress: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        let member = first.member;
        let agents = self
            .recording
            .agents
            .on(member.hostname())
            .map(|agent| (agent.node, (agent, self.options.agent_index.label(agent))));
        let scope = Scope {
            member,
            definitions: &first.definitions,
            agents: agents.collect(),
            id_offset,
        };
        let has_any = || {
            Ok::<_, std::io::Error>(
                first.shard.dispatches()?.next().is_some()
                    || !first.shard.events()?.is_exhausted()
                    || member.request.device.is_some(),
            )
        };
        let has_any = has_any().with_context(|| member.cannot_read())?;
        if has_any {
            self.exporters
                .iter_mut()
                .try_for_each(|exporter| exporter.begin(&scope))?;
        }
        self.merged.stats.iter_mut().for_each(Stats::forget_keys);
        let ids = self.last;
        let bytes = self.dispatches(&scope, first, later, ids, progress)?;
        self.events(&scope, first, ids, &mut |more| progress(bytes + more))?;
        let faults = self.merged.intervals.read(&scope, first, |sampled| {
            self.exporters
                .iter_mut()
                .try_for_each(|exporter| exporter.interval(sampled))
        })?;
        self.merged.problems.losses.extend(faults);
        if has_any {
            self.exporters
                .iter_mut()
                .try_for_each(|exporter| exporter.end(&scope, self.kernels.all()))?;
        }
        Ok(())
    }

    fn host(&mut self, member: &'a Member) -> Result<()> {
        let (mut host, own_rank) = (Host::open(member)?, member.rank().map(|rank| rank.index));
        for thread in host.threads.values_mut() {
            let first = || (next_offset(&mut self.pids, thread.pid), None);
            let (id_offset, rank) = *self
                .known
                .entry((member.hostname(), thread.pid))
                .or_insert_with(first);
            (thread.id_offset, thread.rank) = (id_offset, rank.or(own_rank));
        }
        self.note_damage(member, host.damaged_bytes);
        if host.tally.lost > 0 {
            self.merged.problems.losses.insert(format!(
                "{} lost {} samples and switches, which came faster than it could take them; lower --cpu-frequency, or raise an event's period",
                member.describe(), host.tally.lost
            ));
        }
        self.merged.hosts.add(&host);
        cores::each(
            self.exporters.iter_mut(),
            host.weights.len() >= WORTH_THREADS,
            |exporter| exporter.host(&host),
        )
    }

    /// Returns the bytes that it read.
    fn dispatches(
        &mut self,
        scope: &Scope,
        first: &Source,
        later: &[Source],
        ids: Ids,
        progress: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<u64> {
        let (member, recording) = (first.member, self.recording);
        let cannot_read = || member.cannot_read();
        let records: HashMap<KernelId, _> = first
            .definitions
            .kernels
            .iter()
            .map(|kernel| (kernel.id, kernel))
            .collect();
        let labels: FxHashMap<_, Cow<str>> = first
            .definitions
            .labels
            .iter()
            .map(|(id, text)| (*id, String::from_utf8_lossy(text)))
            .collect();
        let mut indexes: FxHashMap<KernelId, usize> = FxHashMap::default();
        let (mut unfinished, mut span) = (Unfinished::default(), [u64::MAX, 0]);
        let mut evaluator = Evaluator::new(&recording.counters, |agent, name| {
            recording.formula(agent, name)
        });
        let mut join = Join::new(first, later, &mut self.gaps).with_context(cannot_read)?;

        let mut dispatches = first.shard.dispatches().with_context(cannot_read)?;
        batches::for_each(&mut dispatches, |batch| {
            let (mut batch, position) = batch.with_context(cannot_read)?;
            let (mut numbered, mut bytes) = (Vec::with_capacity(batch.len()), 0);
            for Dispatch { queued, ended, .. } in &mut batch {
                let kernel = *indexes.entry(queued.kernel).or_insert_with(|| {
                    let arch = scope
                        .agent(Some(queued.node))
                        .and_then(|(agent, _)| Arch::parse(&agent.name));
                    self.kernels
                        .index(records.get(&queued.kernel).copied(), arch)
                });
                // Where nothing else is traced, each dispatch is its own correlation.
                let correlation = if queued.correlation == 0 {
                    queued.dispatch.0
                } else {
                    queued.correlation
                };
                let ids = Ids {
                    dispatch: renumber(queued.dispatch.0, ids.dispatch, &mut self.last.dispatch),
                    correlation: renumber(correlation, ids.correlation, &mut self.last.correlation),
                    queue: renumber(queued.queue.0.into(), ids.queue, &mut self.last.queue),
                };
                let found = join.seek(queued).with_context(cannot_read)?;
                let Some(ended) = ended else {
                    unfinished.add(queued, kernel);
                    continue;
                };
                self.gaps.add_row(&found, self.later_passes);
                span = [span[0].min(ended.start.0), span[1].max(ended.end().0)];
                ended.start.0 = ended.start.0.saturating_add_signed(member.clock_shift);
                let own = ended
                    .counters
                    .as_ref()
                    .and_then(|values| first.reading(values));
                let values = (own.is_some() || found.matches > 0).then(|| {
                    let readings: Vec<_> = own.into_iter().chain(join.readings()).collect();
                    evaluator.prepare(queued.node, || first.agent(queued.node), &readings)
                });
                bytes += values.iter().flatten().map(Values::bytes).sum::<usize>();
                numbered.push(Numbered {
                    queued,
                    ended,
                    kernel,
                    ids,
                    values: values.flatten(),
                });
                if bytes > batches::MOST_BYTES {
                    self.rows(scope, &labels, &std::mem::take(&mut numbered))?;
                    bytes = 0;
                }
            }
            self.rows(scope, &labels, &numbered)?;
            progress(position)
        })?;

        self.last_end = Timestamp(span[1]);
        if join.unfinished > 0 {
            self.merged.problems.losses.insert(format!(
                "in later passes of {}, {} dispatches have no recorded end, so their cells are empty", member.describe(), join.unfinished
            ));
        }
        self.merged.totals.span_nanoseconds = self
            .merged
            .totals
            .span_nanoseconds
            .saturating_add(span[1].saturating_sub(span[0]));
        self.merged.problems.losses.append(&mut evaluator.faults);
        join.damage()
            .for_each(|(member, bytes)| self.note_damage(member, bytes));
        self.note_losses(member, &dispatches, &unfinished);
        Ok(dispatches.bytes_read())
    }

    fn rows(
        &mut self,
        scope: &Scope,
        labels: &FxHashMap<LabelId, Cow<str>>,
        numbered: &[Numbered],
    ) -> Result<()> {
        let names = &self.recording.counters;
        let counters: Vec<_> = numbered
            .iter()
            .map(|it| {
                it.values
                    .as_ref()
                    .map(|values| values.measure(names))
                    .unwrap_or_default()
            })
            .collect();
        let rows = numbered.iter().zip(&counters).map(
            |(
                Numbered {
                    queued,
                    ended,
                    kernel,
                    ids,
                    ..
                },
                counters,
            )| Row {
                scope,
                agent: scope.agent(Some(queued.node)),
                kernel: self.kernels.get(*kernel),
                label: queued.label.and_then(|label| Some(&**labels.get(&label)?)),
                dispatch_id: ids.dispatch,
                correlation_id: ids.correlation,
                queue_id: ids.queue,
                queued,
                ended,
                counters,
            },
        );
        let rows: Vec<Row> = rows.collect();
        for row in &rows {
            self.merged.totals.add(row);
            self.merged
                .stats
                .iter_mut()
                .for_each(|stats| stats.row(row));
            if !names.is_empty() {
                self.plausibility.add(row, names.len());
            }
        }
        cores::each(
            self.exporters.iter_mut(),
            rows.len() >= WORTH_THREADS,
            |exporter| rows.iter().try_for_each(|row| exporter.row(row)),
        )
    }

    fn events(
        &mut self,
        scope: &Scope,
        source: &Source,
        ids: Ids,
        progress: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        let cannot_read = || scope.member.cannot_read();
        let mut events = source.shard.events().with_context(cannot_read)?;
        let mut take = |batch: batches::Batch<Event<'static>>| {
            let (mut batch, position) = batch.with_context(cannot_read)?;
            batch.iter_mut().for_each(|event| {
                event.start.0 = event
                    .start
                    .0
                    .saturating_add_signed(scope.member.clock_shift)
            });
            let texts = batch.iter().map(|event| {
                if let EventKind::Marker { text, .. } = &event.what {
                    Some(String::from_utf8_lossy(text))
                } else {
                    None
                }
            });
            let texts: Vec<Option<Cow<str>>> = texts.collect();
            let all = batch.iter().zip(&texts).map(|(event, text)| {
                let (operation, operation_name) = groups::operation(&event.what, scope);
                let queue = if let EventKind::Scratch { queue, .. } = event.what {
                    queue
                } else {
                    None
                };
                let correlation_id = renumber(
                    event.correlation,
                    ids.correlation,
                    &mut self.last.correlation,
                );
                Traced {
                    scope,
                    event,
                    kind: groups::record_kind(event.what.domain()),
                    operation,
                    operation_name,
                    text: text.as_deref(),
                    correlation_id,
                    parent_id: if event.parent_distance == 0 {
                        0
                    } else {
                        correlation_id.saturating_sub(event.parent_distance)
                    },
                    queue_id: queue
                        .map(|queue| renumber(queue.0.into(), ids.queue, &mut self.last.queue)),
                }
            });
            let all: Vec<Traced> = all.collect();
            for traced in &all {
                self.merged.totals.events[traced.kind.group as usize] += 1;
                self.merged
                    .stats
                    .iter_mut()
                    .for_each(|stats| stats.event(traced));
            }
            cores::each(
                self.exporters.iter_mut(),
                all.len() >= WORTH_THREADS,
                |exporter| all.iter().try_for_each(|traced| exporter.event(traced)),
            )?;
            progress(position)
        };
        batches::for_each(&mut events, &mut take)?;
        let (position, damaged_bytes) = (events.bytes_read(), events.unread().damaged_bytes);
        let unclosed = self
            .unclosed
            .take(self.recording, scope.member, events, self.last_end)?;
        take(Ok((unclosed, position)))?;
        self.note_damage(scope.member, damaged_bytes);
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
        self.note_damage(member, dispatches.unread().damaged_bytes);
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
        let is_whole = member.status.lost_records
            + member.status.missing_bytes
            + dispatches.unread().damaged_bytes
            == 0;
        losses.extend(unfinished.describe(member, &self.kernels, is_whole));
        self.merged.unfinished += unfinished.count;
    }
}
