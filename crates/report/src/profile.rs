//! A profile, whatever it was read from.

use std::collections::{BTreeMap, HashMap};

use export::{Kernel, Means, Spread, Stat};

use crate::host::Hosts;

/// Four to each doubling of time.
pub const BUCKETS_PER_DOUBLING: f64 = 4.0;

#[derive(Default)]
pub struct Profile {
    pub(crate) command: Vec<String>,
    pub(crate) kernels: Vec<KernelUse>,
    pub(crate) gpus: Vec<Gpu>,
    pub(crate) processes: Vec<Process>,
    pub(crate) lanes: Vec<Lane>,
    /// Of all that is in lanes but kernels.
    pub(crate) names: Names,
    /// By direction, with their bytes where those are known.
    pub(crate) copies: BTreeMap<String, (Stat, Option<u64>)>,
    /// Whether counting made kernels run one at a time, or recording was paused: gaps then mean nothing.
    pub(crate) is_serialised: bool,
    pub(crate) has_pauses: bool,
    /// By GPU and counter, each interval's start, end and value.
    pub(crate) series: BTreeMap<(usize, String), Vec<Point>>,
    pub(crate) spreads: BTreeMap<String, Spread>,
    pub(crate) hosts: Hosts,
    /// What its source lacks or has lost.
    pub notes: Vec<String>,
}

pub(crate) type Point = (u64, u64, f64);

#[derive(Default)]
pub(crate) struct Names {
    pub all: Vec<String>,
    indexes: HashMap<String, u32>,
}

impl Names {
    pub fn index(&mut self, name: &str) -> u32 {
        self.indexes.get(name).copied().unwrap_or_else(|| {
            self.all.push(name.to_owned());
            *self
                .indexes
                .entry(name.to_owned())
                .or_insert(self.all.len() as u32 - 1)
        })
    }
}

#[derive(Clone, Default)]
pub(crate) struct Gpu {
    pub label: String,
    pub compute_units: Option<u64>,
    pub simds: Option<u64>,
}

pub(crate) struct Process {
    pub label: String,
    pub rank: Option<u32>,
    /// Its host and process id, if it is from a shard.
    pub id: Option<(String, u32)>,
}

/// One kernel's code, and all of its dispatches.
#[derive(Default)]
pub(crate) struct KernelUse {
    pub kernel: Kernel,
    /// Its dispatches that have times.
    pub stat: Stat,
    pub untimed: u64,
    pub most_workgroups: u64,
    pub histogram: BTreeMap<u32, u64>,
    pub scratch_bytes: u32,
    /// By workgroup size and LDS.
    pub shapes: BTreeMap<(u32, u32), Shape>,
    pub counters: Means<String>,
    pub small_grids: SmallGrids,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Shape {
    pub calls: u64,
    pub nanoseconds: u64,
    /// The time of those with more than two waves for each SIMD, which more occupancy could serve.
    pub crowded_nanoseconds: u64,
}

/// Dispatches with fewer workgroups than their GPU has compute units.
#[derive(Clone, Copy, Default)]
pub(crate) struct SmallGrids {
    pub calls: u64,
    pub workgroups: u64,
    pub compute_units: u64,
    /// Their time, weighted by the share of compute units that had nothing to do.
    pub unused_nanoseconds: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum LaneKind {
    Markers,
    Calls,
    Queue,
    Copies,
}

pub(crate) struct Lane {
    pub process: usize,
    pub kind: LaneKind,
    pub gpu: Option<usize>,
    /// The queue's or the thread's.
    pub id: u64,
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub start: u64,
    pub end: u64,
    /// An index into the kernels in a queue, else into the names.
    pub name: u32,
    /// The one that launched it, or 0.
    pub thread: u32,
}

pub(crate) struct Dispatch {
    pub kernel: usize,
    pub lane: usize,
    pub thread: u32,
    pub times: Option<[u64; 2]>,
    pub workgroups: u64,
    pub workgroup_size: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
}

impl Profile {
    pub(crate) fn add_lane(
        &mut self,
        process: usize,
        kind: LaneKind,
        gpu: Option<usize>,
        id: u64,
    ) -> usize {
        self.lanes.push(Lane {
            process,
            kind,
            gpu,
            id,
            spans: Vec::new(),
        });
        self.lanes.len() - 1
    }

    pub(crate) fn add_dispatch(&mut self, dispatch: &Dispatch) {
        let (kernel, lane) = (
            &mut self.kernels[dispatch.kernel],
            &mut self.lanes[dispatch.lane],
        );
        kernel.most_workgroups = kernel.most_workgroups.max(dispatch.workgroups);
        kernel.scratch_bytes = kernel.scratch_bytes.max(dispatch.scratch_bytes);
        let shape = kernel
            .shapes
            .entry((dispatch.workgroup_size, dispatch.lds_bytes))
            .or_default();
        shape.calls += 1;
        let Some([start, end]) = dispatch.times else {
            return kernel.untimed += 1;
        };
        let (time, gpu) = (
            end.saturating_sub(start),
            lane.gpu.map(|gpu| &self.gpus[gpu]),
        );
        lane.spans.push(Span {
            start,
            end: start + time,
            name: dispatch.kernel as u32,
            thread: dispatch.thread,
        });
        kernel.stat.add(time);
        *kernel
            .histogram
            .entry(((time.max(1) as f64).log2() * BUCKETS_PER_DOUBLING) as u32)
            .or_default() += 1;
        shape.nanoseconds = shape.nanoseconds.saturating_add(time);
        let wave_size = kernel
            .kernel
            .metadata
            .map_or(64, |metadata| metadata.wave_size.max(1));
        let waves = dispatch
            .workgroups
            .saturating_mul(dispatch.workgroup_size.div_ceil(wave_size).into());
        if gpu
            .and_then(|gpu| gpu.simds)
            .is_some_and(|simds| waves / 2 > simds)
        {
            shape.crowded_nanoseconds = shape.crowded_nanoseconds.saturating_add(time);
        }
        if let Some(units) = gpu
            .and_then(|gpu| gpu.compute_units)
            .filter(|units| (1..*units).contains(&dispatch.workgroups))
        {
            let small = &mut kernel.small_grids;
            (small.calls, small.workgroups, small.compute_units) = (
                small.calls + 1,
                small.workgroups + dispatch.workgroups,
                units,
            );
            small.unused_nanoseconds +=
                time as f64 * (1.0 - dispatch.workgroups as f64 / units as f64);
        }
    }

    /// Adds values of a counted dispatch. A file may give them in several rows, of which one `is_first`.
    pub(crate) fn add_counters(
        &mut self,
        dispatch: &Dispatch,
        is_first: bool,
        values: impl IntoIterator<Item = (impl AsRef<str>, f64)>,
    ) {
        let shape = (
            dispatch.workgroups,
            dispatch.workgroup_size,
            dispatch.lds_bytes,
        );
        let sums = self.kernels[dispatch.kernel].counters.of(shape);
        sums.calls += u64::from(is_first);
        values
            .into_iter()
            .for_each(|(name, value)| sums.add(name.as_ref(), value));
    }

    pub(crate) fn add_span(
        &mut self,
        lane: usize,
        name: &str,
        [start, end]: [u64; 2],
        thread: u32,
    ) {
        self.lanes[lane].spans.push(Span {
            start,
            end: end.max(start),
            name: self.names.index(name),
            thread,
        });
    }

    pub(crate) fn add_copy(
        &mut self,
        lane: usize,
        direction: &str,
        times: [u64; 2],
        bytes: Option<u64>,
        thread: u32,
    ) {
        let direction = direction
            .trim_start_matches("MEMORY_COPY_")
            .to_lowercase()
            .replace('_', " ");
        self.add_span(lane, &direction, times, thread);
        let (stat, total) = self
            .copies
            .entry(direction)
            .or_insert((Stat::default(), Some(0)));
        stat.add(times[1].saturating_sub(times[0]));
        *total = total
            .zip(bytes)
            .map(|(total, bytes)| total.saturating_add(bytes));
    }

    /// To be called once all is added.
    pub(crate) fn sort_lanes(&mut self) {
        self.series
            .values_mut()
            .for_each(|points| points.sort_by_key(|(start, ..)| *start));
        self.lanes.retain(|lane| !lane.spans.is_empty());
        self.lanes.iter_mut().for_each(|lane| {
            lane.spans
                .sort_unstable_by_key(|span| (span.start, std::cmp::Reverse(span.end)))
        });
        self.lanes.sort_by_key(|lane| {
            (
                self.processes[lane.process].rank,
                lane.process,
                lane.kind,
                lane.gpu,
                lane.id,
            )
        });
    }

    /// The stretches in which a GPU ran a kernel or a copy, in order.
    pub(crate) fn busy_stretches(&self, gpu: usize) -> Vec<[u64; 2]> {
        let mut all: Vec<[u64; 2]> = self
            .lanes
            .iter()
            .filter(|lane| lane.gpu == Some(gpu))
            .flat_map(|lane| &lane.spans)
            .map(|span| [span.start, span.end])
            .collect();
        all.sort();
        all.dedup_by(|next, joined| {
            let overlaps = next[0] <= joined[1];
            joined[1] = if overlaps {
                joined[1].max(next[1])
            } else {
                joined[1]
            };
            overlaps
        });
        all
    }
}
