//! What ran when, on each queue and thread.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::names::Names;

/// A sample's start, end and value.
pub type Point = (u64, u64, f64);

#[derive(Default)]
pub struct Timeline {
    pub gpus: Vec<Gpu>,
    /// By their numbers in the stream.
    pub processes: BTreeMap<usize, Process>,
    pub lanes: Vec<Lane>,
    /// The names of all slices but kernels.
    pub names: Names,
    /// By GPU and by name.
    pub series: BTreeMap<(usize, String), Vec<Point>>,
}

pub struct Gpu {
    pub label: String,
    pub compute_units: Option<u64>,
}

pub struct Process {
    pub label: String,
    pub rank: Option<u32>,
    /// The host's name and the process's id, if it is from a shard.
    pub id: Option<(String, u32)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LaneKind {
    Markers,
    Calls,
    Queue,
    Copies,
}

pub struct Lane {
    pub process: usize,
    pub kind: LaneKind,
    pub gpu: Option<usize>,
    /// The id of the queue or of the thread.
    pub id: u64,
    pub slices: Vec<Slice>,
}

/// A dispatch or a span, in as few bytes as will do.
#[derive(Clone, Copy)]
pub struct Slice {
    pub start: u64,
    pub end: u64,
    /// In a queue, an index into the profile's kernels. Elsewhere, an index into the names.
    pub name: u32,
    /// The thread that asked for it, or 0.
    pub thread: u32,
}

impl Timeline {
    /// Puts the lanes in the order that they are shown in, and all that is in them in order of
    /// time.
    pub(super) fn sort(&mut self) {
        for points in self.series.values_mut() {
            points.sort_by_key(|(start, ..)| *start);
        }
        for lane in &mut self.lanes {
            lane.slices
                .sort_unstable_by_key(|slice| (slice.start, Reverse(slice.end)));
        }
        self.lanes.sort_by_key(|lane| {
            let rank = self.processes[&lane.process].rank;
            (rank, lane.process, lane.kind, lane.gpu, lane.id)
        });
    }

    /// The lanes of a GPU's kernels and copies.
    pub fn lanes_of(&self, gpu: usize) -> impl Iterator<Item = &Lane> {
        self.lanes.iter().filter(move |lane| lane.gpu == Some(gpu))
    }

    /// The stretches in which a GPU ran a kernel or a copy, in order.
    pub fn busy_stretches(&self, gpu: usize) -> Vec<[u64; 2]> {
        let slices = self.lanes_of(gpu).flat_map(|lane| &lane.slices);
        let mut stretches: Vec<[u64; 2]> = slices.map(|slice| [slice.start, slice.end]).collect();
        stretches.sort();
        stretches.dedup_by(|[start, end], [_, joined_end]| {
            let overlaps = start <= joined_end;
            if overlaps {
                *joined_end = (*joined_end).max(*end);
            }
            overlaps
        });
        stretches
    }
}
