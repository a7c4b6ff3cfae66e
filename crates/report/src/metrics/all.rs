//! The figures of a whole profile.

use std::collections::BTreeMap;

use recording::SeriesTotal;
use serde::Serialize;

use super::cpu::CpuMetrics;
use super::gpus::GpuMetrics;
use super::kernels::KernelMetrics;
use crate::profile::{LaneKind, Profile};

/// Long gaps matter from this share of the GPUs' time.
const LEAST_SHARE_OF_GAPS: f64 = 0.1;

#[derive(Serialize)]
pub struct Metrics {
    pub dispatches: u64,
    pub kernel_time_ns: u64,
    /// From the longest total down.
    pub kernels: Vec<KernelMetrics>,
    pub gpus: Vec<GpuMetrics>,
    pub copies: Vec<CopyMetrics>,
    pub ranks: Vec<RankMetrics>,
    pub counter_samples: BTreeMap<String, SeriesTotal>,
    pub host: Option<CpuMetrics>,
}

#[derive(Serialize)]
pub struct CopyMetrics {
    pub direction: String,
    pub calls: u64,
    pub total_ns: u64,
    pub bytes: Option<u64>,
}

#[derive(Serialize)]
pub struct RankMetrics {
    pub rank: u32,
    pub kernel_time_ns: u64,
}

impl Metrics {
    pub(crate) fn new(profile: &Profile) -> Self {
        let totals = &profile.summary.totals;
        let kernels = KernelMetrics::of_all(profile.kernels(), &profile.summary.counters);
        let gpus = (0..profile.timeline.gpus.len()).filter_map(|gpu| GpuMetrics::new(profile, gpu));
        let copies = profile
            .copies
            .iter()
            .map(|(direction, (durations, bytes))| CopyMetrics {
                direction: direction.clone(),
                calls: durations.calls,
                total_ns: durations.sum,
                bytes: *bytes,
            });
        Self {
            dispatches: totals.dispatches(),
            kernel_time_ns: kernels
                .iter()
                .map(|kernel| kernel.total_ns)
                .fold(0, u64::saturating_add),
            kernels,
            gpus: gpus.collect(),
            copies: copies.collect(),
            ranks: ranks(profile),
            counter_samples: totals.interval_counters.clone(),
            host: CpuMetrics::new(&totals.cpu),
        }
    }

    /// The time of all gaps that are not short, if it is enough to matter.
    pub(crate) fn long_gaps_ns(&self) -> Option<u64> {
        let mut gaps = 0u64;
        let mut whole = 0u64;
        for gpu in &self.gpus {
            let Some((idle, short)) = gpu.idle_ns.zip(gpu.short_gaps_ns) else {
                continue;
            };
            gaps = gaps.saturating_add(idle - short);
            whole = whole.saturating_add(gpu.busy_ns + idle);
        }
        (gaps > 0 && gaps as f64 >= LEAST_SHARE_OF_GAPS * whole as f64).then_some(gaps)
    }
}

fn ranks(profile: &Profile) -> Vec<RankMetrics> {
    let timeline = &profile.timeline;
    let mut times: BTreeMap<u32, u64> = BTreeMap::new();
    for lane in timeline
        .lanes
        .iter()
        .filter(|lane| lane.kind == LaneKind::Queue)
    {
        if let Some(rank) = timeline.processes[&lane.process].rank {
            let time = times.entry(rank).or_default();
            *time = lane
                .slices
                .iter()
                .map(|slice| slice.end - slice.start)
                .fold(*time, u64::saturating_add);
        }
    }
    let metrics = |(rank, kernel_time_ns)| RankMetrics {
        rank,
        kernel_time_ns,
    };
    times.into_iter().map(metrics).collect()
}
