//! Making a profile from a stream of items.

use std::collections::BTreeMap;

use anyhow::Result;
use recording::{
    Device, Dispatch, Durations, Item, Partial, ProcessContext, Sample, Series, Sink, Span,
    Summary, WITHHELD_MEANS,
};
use rustc_hash::FxHashMap;
use shard::{Domain, EventKind, NodeId};

use super::names::Names;
use super::threads::SampledThreads;
use super::timeline::{Gpu, Lane, LaneKind, Process, Slice, Timeline};
use super::whole::Profile;

/// The stream's source totals the kernels. This keeps the rest: when everything ran.
#[derive(Default)]
pub struct ProfileBuilder {
    timeline: Timeline,
    copies: BTreeMap<String, (Durations, Option<u64>)>,
    sampled: SampledThreads,
    has_roctx_pauses: bool,
    gpu_labels: Names,
    /// By process, kind, GPU, and the id of the queue or thread.
    lanes: FxHashMap<(usize, LaneKind, Option<NodeId>, u64), usize>,
    /// Numbers each kernel id with the range that renames it, until the totals' own order is known.
    kernels: FxHashMap<(usize, Option<String>), u32>,
}

impl Sink for ProfileBuilder {
    #[deny(clippy::wildcard_enum_match_arm)]
    fn take(&mut self, item: Item<'_>) -> Result<()> {
        match item {
            Item::ProcessStart(process) => self.add_process(process),
            Item::Dispatch(dispatch) => self.add_dispatch(dispatch),
            Item::Span(span) => self.add_span(span),
            Item::Sample(sample) => match sample.series {
                Series::Counters => self.add_counter_sample(sample),
            },
            Item::CpuProfile(profile) => self.sampled.add(profile)?,
            Item::Partial(Partial::Untimed(dispatch)) => {
                _ = dispatch.agent.map(|gpu| self.gpu(gpu))
            }
            // These have no times, and the totals have all of them.
            Item::ProcessEnd(..)
            | Item::Partial(Partial::CountersOnly(_) | Partial::Statistics(..)) => {}
        }
        Ok(())
    }
}

impl ProfileBuilder {
    /// `summary` is that of the stream which this has taken.
    pub fn finish(mut self, mut summary: Summary) -> Profile {
        let kernels = &summary.totals.kernels;
        let mut indexes = vec![0; self.kernels.len()];
        for ((id, label), number) in &self.kernels {
            indexes[*number as usize] = kernels.index_of(*id, label.as_deref()).unwrap_or(0) as u32;
        }
        let queues = self
            .timeline
            .lanes
            .iter_mut()
            .filter(|lane| lane.kind == LaneKind::Queue);
        for slice in queues.flat_map(|lane| &mut lane.slices) {
            slice.name = indexes[slice.name as usize];
        }
        self.timeline.sort();

        let mut notes = Vec::from_iter(
            summary
                .input_notes
                .iter()
                .chain(summary.notices.texts())
                .cloned(),
        );
        if kernels
            .all()
            .iter()
            .any(|total| total.counters.withholds_any())
        {
            notes.push(WITHHELD_MEANS.to_owned());
        }
        summary.has_pauses |= self.has_roctx_pauses;
        Profile {
            summary,
            timeline: self.timeline,
            copies: self.copies,
            sampled: self.sampled,
            notes,
        }
    }

    fn add_process(&mut self, process: &ProcessContext<'_>) {
        self.timeline
            .processes
            .entry(process.number)
            .or_insert_with(|| Process {
                label: process.label.clone(),
                rank: process.rank,
                id: process
                    .record
                    .map(|record| (record.hostname.clone(), record.pid)),
            });
    }

    fn gpu(&mut self, device: &Device) -> usize {
        let index = self.gpu_labels.index(&device.label) as usize;
        if index == self.timeline.gpus.len() {
            self.timeline.gpus.push(Gpu {
                label: device.label.clone(),
                compute_units: device.compute_units,
            });
        }
        index
    }

    fn lane(
        &mut self,
        process: &ProcessContext<'_>,
        kind: LaneKind,
        device: Option<&Device>,
        id: u64,
    ) -> &mut Lane {
        let key = (
            process.number,
            kind,
            device.map(|device| device.agent.node),
            id,
        );
        let index = self.lanes.get(&key).copied().unwrap_or_else(|| {
            let gpu = device.map(|device| self.gpu(device));
            self.timeline.lanes.push(Lane {
                process: process.number,
                kind,
                gpu,
                id,
                slices: Vec::new(),
            });
            *self
                .lanes
                .entry(key)
                .or_insert(self.timeline.lanes.len() - 1)
        });
        &mut self.timeline.lanes[index]
    }

    fn add_dispatch(&mut self, dispatch: &Dispatch<'_>) {
        let next = self.kernels.len() as u32;
        let kernel = (dispatch.kernel.id, dispatch.label.map(str::to_owned));
        let slice = Slice {
            start: dispatch.start,
            end: dispatch.end(),
            name: *self.kernels.entry(kernel).or_insert(next),
            thread: dispatch.queued.thread.unwrap_or(0),
        };
        self.lane(
            dispatch.process,
            LaneKind::Queue,
            dispatch.agent,
            dispatch.queue_id,
        )
        .slices
        .push(slice);
    }

    /// HSA's calls, allocations and the like have no lanes.
    fn add_span(&mut self, span: &Span<'_>) {
        let thread = span.event.thread;
        let (kind, id, name) = match span.event.what {
            EventKind::Call {
                domain: Domain::HipRuntime | Domain::Rccl,
                ..
            } => (
                LaneKind::Calls,
                thread,
                self.timeline.names.index(span.name()),
            ),
            EventKind::Marker { .. } => (
                LaneKind::Markers,
                thread,
                self.timeline.names.index(span.name()),
            ),
            EventKind::Copy { .. } => (LaneKind::Copies, 0, self.add_copy(span)),
            EventKind::Call { domain, .. } => {
                self.has_roctx_pauses |= domain == Domain::MarkerControl;
                return;
            }
            EventKind::Allocation { .. } | EventKind::Scratch { .. } => return,
        };
        let slice = Slice {
            start: span.start(),
            end: span.end(),
            name,
            thread,
        };
        self.lane(span.process, kind, span.gpu, id.into())
            .slices
            .push(slice);
    }

    /// Returns the index of the copy's direction among the names.
    fn add_copy(&mut self, copy: &Span<'_>) -> u32 {
        let direction = copy
            .name()
            .trim_start_matches("MEMORY_COPY_")
            .to_lowercase()
            .replace('_', " ");
        let name = self.timeline.names.index(&direction);
        let (durations, bytes) = self
            .copies
            .entry(direction)
            .or_insert((Durations::default(), Some(0)));
        durations.add(copy.end() - copy.start());
        *bytes = bytes
            .zip(copy.copied_bytes)
            .map(|(sum, more)| sum.saturating_add(more));
        name
    }

    fn add_counter_sample(&mut self, sample: &Sample<'_>) {
        let Some(device) = sample.process.agent(Some(sample.node)) else {
            return;
        };
        let gpu = self.gpu(device);
        for (measured, value) in sample.reals() {
            let points = self
                .timeline
                .series
                .entry((gpu, measured.name.to_owned()))
                .or_default();
            points.push((sample.start, sample.end, value));
        }
    }
}
