//! Runs of kernels that are too short to be worth their launches.

use serde::Serialize;

use super::gaps::SHORT_GAP;
use crate::profile::{LaneKind, Profile, Slice};

pub const TINY_KERNEL: u64 = 10_000;
const SHORTEST_RUN: usize = 3;

#[derive(Default, Serialize)]
pub struct TinyRuns {
    pub runs: u64,
    pub dispatches: u64,
    pub kernel_time_ns: u64,
    /// With the gaps inside the runs, where gaps are judged.
    pub total_ns: u64,
    pub longest_run: u64,
    /// The short name of the kernel that is in them most often.
    pub top_kernel: Option<String>,
}

impl TinyRuns {
    pub(super) fn new(profile: &Profile) -> Self {
        let timeline = &profile.timeline;
        let is_tiny = |dispatch: &Slice| dispatch.nanoseconds() < TINY_KERNEL;
        let follows = |one: &Slice, next: &Slice| {
            let is_near = profile.idle.is_none() || next.start.saturating_sub(one.end) < SHORT_GAP;
            is_tiny(one) && is_tiny(next) && is_near
        };
        let queues = timeline.lanes_of_kind(LaneKind::Queue);
        let runs = queues.flat_map(|lane| lane.slices.chunk_by(follows));
        let mut calls = vec![0u64; profile.naming.len()];
        let mut all = Self::default();
        for run in runs.filter(|run| run.len() >= SHORTEST_RUN && !profile.is_of_chosen_kernels) {
            let kernel_time: u64 = run.iter().map(Slice::nanoseconds).sum();
            all.runs += 1;
            all.dispatches += run.len() as u64;
            all.longest_run = all.longest_run.max(run.len() as u64);
            all.kernel_time_ns += kernel_time;
            all.total_ns += match profile.idle {
                Some(_) => run[run.len() - 1].end - run[0].start,
                None => kernel_time,
            };
            run.iter().for_each(|it| calls[timeline.kernel_of(it)] += 1);
        }
        let top = profile
            .naming
            .iter()
            .zip(calls)
            .max_by_key(|(_, calls)| *calls);
        all.top_kernel = top
            .filter(|(_, calls)| *calls > 0)
            .map(|(it, _)| it.short_name.clone());
        all
    }
}
