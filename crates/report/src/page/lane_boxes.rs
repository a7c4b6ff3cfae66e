//! A lane's slices as rows of boxes, no more than a page can hold.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::profile::{Lane, Slice};

/// Slices that nest or overlap more deeply share the last row.
const DEEPEST_ON_HOST: usize = 8;
const DEEPEST_ON_GPU: usize = 64;
/// The times of two kernels that follow each other can overlap by some nanoseconds. That needs no
/// row of its own while it hides under this fraction of either.
const HIDDEN_FRACTION: u64 = 10;

pub struct Levels<'a> {
    /// No slice of a level covers another.
    pub all: Vec<Cow<'a, [Slice]>>,
    pub has_hidden_overlaps: bool,
}

impl<'a> Levels<'a> {
    pub fn of(lane: &'a Lane) -> Self {
        let is_on_gpu = lane.gpu.is_some();
        let follows = |last: &Slice, next: &Slice| {
            let slack = last.nanoseconds().min(next.nanoseconds()) / HIDDEN_FRACTION;
            last.end <= next.start.saturating_add(if is_on_gpu { slack } else { 0 })
        };
        let mut has_hidden_overlaps = false;
        if lane.slices.is_sorted_by(follows) {
            return Self {
                all: vec![lane.slices[..].into()],
                has_hidden_overlaps,
            };
        }
        let deepest = if is_on_gpu {
            DEEPEST_ON_GPU
        } else {
            DEEPEST_ON_HOST
        };
        let mut levels: Vec<Vec<Slice>> = Vec::new();
        for slice in &lane.slices {
            let has_room =
                |level: &Vec<Slice>| level.last().is_some_and(|last| follows(last, slice));
            let depth = levels.iter().position(has_room).unwrap_or(levels.len());
            has_hidden_overlaps |= depth == deepest;
            let depth = depth.min(deepest - 1);
            levels.resize_with(levels.len().max(depth + 1), Vec::new);
            levels[depth].push(*slice);
        }
        Self {
            all: levels.into_iter().map(Into::into).collect(),
            has_hidden_overlaps,
        }
    }
}

/// Neighbouring slices that one box stands for.
pub struct Together<'a>(pub &'a [Slice]);

/// About `most` boxes at most. A box has the slices that begin in one step of time, so a gap that is
/// longer than a step is never inside one. A slice that `stays_alone` has its own.
pub fn group<'a>(
    slices: &'a [Slice],
    most: usize,
    stays_alone: impl Fn(&Slice) -> bool,
) -> impl Iterator<Item = Together<'a>> {
    let step = match slices {
        [first, .., last] if slices.len() > most => {
            (last.start - first.start) / most.max(1) as u64 + 1
        }
        _ => 0,
    };
    let are_combined = move |one: &Slice, next: &Slice| {
        step > 0 && one.start / step == next.start / step && !stays_alone(one) && !stays_alone(next)
    };
    slices.chunk_by(are_combined).map(Together)
}

impl Together<'_> {
    pub fn start(&self) -> u64 {
        self.0[0].start
    }

    pub fn nanoseconds(&self) -> u64 {
        self.0.iter().map(|slice| slice.end).max().unwrap_or(0) - self.start()
    }

    pub fn busy_nanoseconds(&self) -> u64 {
        self.0
            .iter()
            .map(Slice::nanoseconds)
            .fold(0, u64::saturating_add)
    }

    /// The name that takes the most time.
    pub fn main_name(&self, name_of: impl Fn(&Slice) -> usize) -> usize {
        if let [only] = self.0 {
            return name_of(only);
        }
        let mut times: FxHashMap<usize, u64> = FxHashMap::default();
        for slice in self.0 {
            let time = times.entry(name_of(slice)).or_default();
            *time = time.saturating_add(slice.nanoseconds());
        }
        times
            .into_iter()
            .max_by_key(|(name, time)| (*time, *name))
            .map_or(0, |(name, _)| name)
    }
}
