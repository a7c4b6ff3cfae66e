//! A whole profile.

use std::collections::BTreeMap;

use recording::{Durations, KernelTotal, Summary};

use super::threads::SampledThreads;
use super::timeline::Timeline;

pub struct Profile {
    pub(crate) summary: Summary,
    pub(crate) timeline: Timeline,
    /// By direction, with their bytes where all of those are known.
    pub(crate) copies: BTreeMap<String, (Durations, Option<u64>)>,
    pub(crate) sampled: SampledThreads,
    /// What the input lacks or has lost.
    pub notes: Vec<String>,
}

impl Profile {
    pub(crate) fn kernels(&self) -> &[KernelTotal] {
        self.summary.totals.kernels.all()
    }
}
