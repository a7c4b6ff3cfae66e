//! Finding a sample's dispatch by its slot in a ring, which many dispatches have had, and its time.

use std::ops::Range;

use shard::{NodeId, RingSlot};

/// ROCr converts the times of samples and of dispatches at different moments.
const CLOCK_ERROR_NANOSECONDS: u64 = 1_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct SampledDispatch {
    pub slot: (NodeId, RingSlot),
    /// Both are `u64::MAX` for a dispatch that was not seen to end.
    pub times: Range<u64>,
    pub dispatch_id: u64,
    pub correlation_id: u64,
    pub kernel: u32,
    /// Its place among the process's kernels that have a code object.
    pub code: Option<u32>,
    pub is_sampled: bool,
}

#[derive(Debug, PartialEq)]
pub enum Match<'a> {
    Dispatch(&'a SampledDispatch),
    /// Of a dispatch that was filtered out, or that fell in a pause.
    Unwanted,
    /// Of a kernel that ROCr has launched itself.
    None,
}

pub struct PlacedDispatches {
    /// By slot, then by time.
    all: Vec<SampledDispatch>,
    /// Whether the process may have run dispatches that are not here.
    has_gaps: bool,
}

impl PlacedDispatches {
    pub fn new(mut all: Vec<SampledDispatch>, has_gaps: bool) -> Self {
        all.sort_unstable_by_key(|it| (it.slot, it.times.start, it.dispatch_id));
        Self { all, has_gaps }
    }

    pub fn all(&self) -> &[SampledDispatch] {
        &self.all
    }

    /// `hint` is the caller's to keep, since most samples are of the dispatch before.
    pub fn find(&self, slot: (NodeId, RingSlot), time: u64, hint: &mut usize) -> Match<'_> {
        let holds = |it: &SampledDispatch| it.slot == slot && it.times.contains(&time);
        if !self.all.get(*hint).is_some_and(holds) {
            match self.search(slot, time) {
                Some(index) => *hint = index,
                None if self.has_gaps => return Match::Unwanted,
                None => return Match::None,
            }
        }
        match &self.all[*hint] {
            dispatch if dispatch.is_sampled => Match::Dispatch(dispatch),
            _ => Match::Unwanted,
        }
    }

    fn search(&self, slot: (NodeId, RingSlot), time: u64) -> Option<usize> {
        let first_from = |start| {
            self.all
                .partition_point(|it| (it.slot, it.times.start) < (slot, start))
        };
        let is_in_slot = |index: &usize| self.all.get(*index).is_some_and(|it| it.slot == slot);
        let distance = |index: &usize| {
            let Range { start, end } = self.all[*index].times;
            start.saturating_sub(time).max(time.saturating_sub(end))
        };
        let later = first_from(time);
        let around = [later.wrapping_sub(1), later].into_iter();
        let nearest = around.filter(is_in_slot).min_by_key(distance)?;
        if distance(&nearest) <= CLOCK_ERROR_NANOSECONDS {
            return Some(nearest);
        }
        let unfinished = Some(first_from(u64::MAX)).filter(is_in_slot);
        unfinished.or((!self.has_gaps).then_some(nearest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLOT: (NodeId, RingSlot) = (
        NodeId(1),
        RingSlot {
            doorbell: 0,
            index: 7,
        },
    );
    const MS: u64 = 1_000_000;

    /// The dispatches are numbered from 1.
    fn found(times: &[Range<u64>], has_gaps: bool, time: u64) -> Option<u64> {
        let dispatch = |(dispatch_id, times): (u64, &Range<u64>)| SampledDispatch {
            slot: SLOT,
            times: times.clone(),
            dispatch_id,
            correlation_id: 0,
            kernel: 0,
            code: None,
            is_sampled: true,
        };
        let all = PlacedDispatches::new((1..).zip(times).map(dispatch).collect(), has_gaps);
        match all.find(SLOT, time, &mut 0) {
            Match::Dispatch(dispatch) => Some(dispatch.dispatch_id),
            _ => None,
        }
    }

    #[test]
    fn a_sample_just_outside_its_dispatch_is_still_of_the_nearest() {
        let times = [10 * MS..20 * MS, 50 * MS..60 * MS];
        let at = |time| found(&times, true, time);
        assert_eq!(
            [15 * MS, 20 * MS + 900, 50 * MS - 900].map(at),
            [1, 1, 2].map(Some)
        );
        assert_eq!(
            [at(30 * MS), found(&times, false, 30 * MS)],
            [None, Some(1)]
        );
    }

    #[test]
    fn a_kernel_that_never_ended_has_the_samples_that_no_other_has() {
        let times = [10 * MS..20 * MS, u64::MAX..u64::MAX];
        let at = |time| found(&times, false, time);
        assert_eq!([at(15 * MS), at(90 * MS)], [Some(1), Some(2)]);
    }
}
