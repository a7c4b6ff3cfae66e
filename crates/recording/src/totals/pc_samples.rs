//! PC samples, added up by kernel and instruction.

use std::ops::AddAssign;

use rustc_hash::FxHashMap;

use crate::pc_samples::{PcSample, StallReason};

#[derive(Clone, Copy, Debug, Default)]
pub struct PcTally {
    pub samples: u64,
    /// These two are of stochastic samples. The second goes by [`StallReason`].
    pub issued: u64,
    pub stalls: [u64; StallReason::ALL.len()],
    /// The active lanes, and the samples that tell theirs.
    pub lanes: u64,
    pub with_lanes: u64,
}

impl PcTally {
    pub fn with_state(&self) -> u64 {
        self.issued + self.stalls.iter().sum::<u64>()
    }
}

impl AddAssign<&Self> for PcTally {
    fn add_assign(&mut self, more: &Self) {
        self.samples += more.samples;
        self.issued += more.issued;
        self.lanes += more.lanes;
        self.with_lanes += more.with_lanes;
        self.stalls
            .iter_mut()
            .zip(more.stalls)
            .for_each(|(own, more)| *own += more);
    }
}

#[derive(Debug, Default)]
pub struct PcTotals {
    pub samples: u64,
    /// By the indexes of the kernel and the instruction.
    pub tallies: FxHashMap<(Option<u32>, u32), PcTally>,
}

impl PcTotals {
    pub(super) fn add(&mut self, samples: &[PcSample]) {
        self.samples += samples.len() as u64;
        for sample in samples {
            let tally = self
                .tallies
                .entry((sample.kernel, sample.instruction))
                .or_default();
            tally.samples += 1;
            tally.lanes += u64::from(sample.exec_mask.count_ones());
            tally.with_lanes += u64::from(sample.exec_mask != 0);
            match sample.state {
                Some(state) if state.has_issued() => tally.issued += 1,
                Some(state) => tally.stalls[state.reason() as usize] += 1,
                None => {}
            }
        }
    }
}
