//! The figures of the sampled threads.

use recording::{CpuTotals, NamedTime};
use serde::Serialize;
use shard::cpu::SampleCounts;

/// How many functions and waits are listed.
const RANKED: usize = 100;

#[derive(Serialize)]
pub struct CpuMetrics {
    pub processes: u64,
    pub threads: u64,
    pub on_cpu_ns: u64,
    pub off_cpu_ns: u64,
    #[serde(flatten)]
    pub tally: SampleCounts,
    pub functions: Vec<NamedTime>,
    pub waits: Vec<NamedTime>,
}

impl CpuMetrics {
    /// `None` if nothing was sampled.
    pub fn new(totals: &CpuTotals) -> Option<Self> {
        (totals.threads > 0).then(|| Self {
            processes: totals.processes,
            threads: totals.threads,
            on_cpu_ns: totals.on_cpu,
            off_cpu_ns: totals.off_cpu,
            tally: totals.tally,
            functions: totals.top_functions(RANKED),
            waits: totals.top_waits(RANKED),
        })
    }
}
