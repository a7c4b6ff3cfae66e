//! Finding the steps of a loop in a sequence of kernels, without markers.
//!
//! Nearly every step has a kernel, or a short run of kernels, that comes once in it. So each such
//! *anchor* is tried: it cuts the sequence into pieces, and neighbouring pieces that are alike make
//! a candidate. The candidates that cover most win, which prefers a training step to the layers
//! inside it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

pub const FEWEST_STEPS: usize = 3;
/// The numbers of kernels in an anchor. A longer one serves a step in which no kernel is alone.
const ANCHOR_LENGTHS: [usize; 2] = [1, 4];
/// Steps of many kernels may differ by this fraction of their length.
const LENGTH_TOLERANCE: usize = 8;
/// Such steps must have this share of their kernels in common, and count for as much.
const LEAST_IN_COMMON: f64 = 0.75;
/// Checking the candidates may read the sequence this many times over.
const MOST_READINGS: usize = 16;

/// Steps that follow each other. A step goes from one boundary up to the next.
pub struct Steps {
    pub boundaries: Vec<usize>,
}

/// Neighbouring pieces that one anchor has cut.
#[derive(Clone, Copy, Default)]
struct Candidate {
    first: usize,
    last: usize,
    anchor_length: usize,
    pieces: usize,
    /// The kernels in the pieces, with less for those that differ from the piece before.
    score: f64,
    last_length: usize,
    last_content: u64,
}

pub struct Sequence<'a> {
    kernels: &'a [u32],
    /// Sums of a hash of each kernel. A difference tells what a piece holds, in whatever order.
    sums: Vec<u64>,
}

fn mix(value: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&value.to_le_bytes())
}

impl<'a> Sequence<'a> {
    pub fn new(kernels: &'a [u32]) -> Self {
        let mut sums = Vec::with_capacity(kernels.len() + 1);
        sums.push(0u64);
        for (index, kernel) in kernels.iter().enumerate() {
            sums.push(sums[index].wrapping_add(mix((*kernel).into())));
        }
        Self { kernels, sums }
    }

    /// The same for any two pieces that hold the same kernels.
    pub fn content(&self, piece: Range<usize>) -> u64 {
        self.sums[piece.end].wrapping_sub(self.sums[piece.start])
    }

    /// The runs of steps, which do not overlap, in order.
    pub fn steps(&self) -> Vec<Steps> {
        let mut candidates = Vec::new();
        for length in ANCHOR_LENGTHS {
            self.add_candidates(length, &mut candidates);
        }
        // The last step has no anchor after it, so it is not among the pieces.
        let coverage = |it: &Candidate| it.score as usize + it.last_length;
        candidates.sort_unstable_by_key(|it| (Reverse(coverage(it)), Reverse(it.pieces), it.first));
        let mut taken: BTreeMap<usize, Steps> = BTreeMap::new();
        let mut budget = MOST_READINGS * self.kernels.len();
        for candidate in candidates {
            let end_of = |(_, steps): (_, &Steps)| steps.boundaries[steps.boundaries.len() - 1];
            let free_from = taken.range(..candidate.last).next_back().map_or(0, end_of);
            if free_from > candidate.first {
                continue;
            }
            let Some(left) = budget.checked_sub(candidate.last - candidate.first) else {
                break;
            };
            budget = left;
            let next = taken.range(candidate.last..).next();
            let free_to = next.map_or(self.kernels.len(), |(start, _)| *start);
            if let Some(steps) = self.completed(&candidate, free_from..free_to) {
                taken.insert(steps.boundaries[0], steps);
            }
        }
        taken.into_values().collect()
    }

    fn add_candidates(&self, anchor_length: usize, candidates: &mut Vec<Candidate>) {
        let mut open: FxHashMap<&[u32], Candidate> = FxHashMap::default();
        let is_enough = |candidate: &Candidate| candidate.pieces >= FEWEST_STEPS - 1;
        for (place, anchor) in self.kernels.windows(anchor_length).enumerate() {
            let candidate = open.entry(anchor).or_insert(Candidate {
                first: place,
                last: place,
                anchor_length,
                ..Candidate::default()
            });
            let length = place - candidate.last;
            if length == 0 {
                continue;
            }
            let content = self.content(candidate.last..place);
            let is_same = content == candidate.last_content;
            let tolerance = length.min(candidate.last_length) / LENGTH_TOLERANCE;
            let is_near = tolerance > 0 && length.abs_diff(candidate.last_length) <= tolerance;
            if !is_same && !is_near {
                candidates.extend(Some(*candidate).filter(is_enough));
                (candidate.first, candidate.pieces, candidate.score) = (candidate.last, 0, 0.0);
            }
            let weight = if is_near && !is_same {
                LEAST_IN_COMMON
            } else {
                1.0
            };
            candidate.score += weight * length as f64;
            candidate.pieces += 1;
            (candidate.last, candidate.last_length) = (place, length);
            candidate.last_content = content;
        }
        candidates.extend(open.into_values().filter(is_enough));
    }

    /// A candidate's steps, begun as early and ended as late as the `free` places allow.
    fn completed(&self, candidate: &Candidate, free: Range<usize>) -> Option<Steps> {
        let anchor_at = |place: usize| &self.kernels[place..place + candidate.anchor_length];
        let places = candidate.first..=candidate.last;
        let mut boundaries =
            Vec::from_iter(places.filter(|place| anchor_at(*place) == anchor_at(candidate.first)));
        let pairs = boundaries.windows(3);
        let alike = pairs.filter(|it| self.are_alike(it[0]..it[1], it[1]..it[2]));
        if 2 * alike.count() < boundaries.len() - 1 {
            return None;
        }
        // The anchor need not be a step's first kernel.
        let [first, second] = [boundaries[0], boundaries[1]];
        let shortest = boundaries.windows(2).map(|it| it[1] - it[0]).min()?;
        let lead = (1..shortest.min(first - free.start + 1))
            .take_while(|back| self.kernels[first - back] == self.kernels[second - back])
            .count();
        boundaries.iter_mut().for_each(|place| *place -= lead);
        // An anchor of several kernels misses the last steps, if those are shorter than it.
        while let [.., before, last] = boundaries[..]
            && 2 * last - before <= free.end
            && self.are_alike(before..last, last..2 * last - before)
        {
            boundaries.push(2 * last - before);
        }
        (boundaries.len() > FEWEST_STEPS).then_some(Steps { boundaries })
    }

    fn are_alike(&self, one: Range<usize>, other: Range<usize>) -> bool {
        if self.content(one.clone()) == self.content(other.clone()) {
            return true;
        }
        let longest = one.len().max(other.len());
        if longest < LENGTH_TOLERANCE {
            return false;
        }
        let mut counts: FxHashMap<u32, usize> = FxHashMap::default();
        for kernel in &self.kernels[one] {
            *counts.entry(*kernel).or_default() += 1;
        }
        let take = |kernel: &&u32| {
            let left = counts.get_mut(kernel).filter(|left| **left > 0);
            left.map(|left| *left -= 1).is_some()
        };
        self.kernels[other].iter().filter(take).count() as f64 >= LEAST_IN_COMMON * longest as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each character is a kernel. Each run is its start, its steps, and its first step's length.
    fn runs(text: &str) -> Vec<[usize; 3]> {
        let kernels = Vec::from_iter(text.chars().map(u32::from));
        let describe = |Steps { boundaries: at }: Steps| [at[0], at.len() - 1, at[1] - at[0]];
        Sequence::new(&kernels)
            .steps()
            .into_iter()
            .map(describe)
            .collect()
    }

    #[test]
    fn a_loop_is_found_whole_between_set_up_and_clean_up() {
        assert_eq!(runs(&format!("xyz{}w", "abac".repeat(10))), [[3, 10, 4]]);
        assert_eq!(runs(&"aabb".repeat(5)), [[0, 5, 4]]);
        assert_eq!(runs("abcabd"), [[0; 3]; 0]);
    }

    #[test]
    fn phases_that_only_share_a_kernel_are_loops_of_their_own() {
        let [a, b, c] = ["a", "b", "c"].map(|kernel| kernel.repeat(20));
        assert_eq!(
            runs(&format!("x{a}f{b}f{c}f")),
            [[1, 20, 1], [22, 20, 1], [43, 20, 1]]
        );
    }

    #[test]
    fn the_step_wins_over_the_layers_inside_it() {
        let step = format!("E{}HS", "abcdefghijklmnopqrst".repeat(32));
        assert_eq!(runs(&step.repeat(5)), [[0, 5, 643]]);
    }

    #[test]
    fn steps_may_differ_a_little() {
        let mut random = fastrand::Rng::with_seed(7);
        let step = |_| {
            let extra = "!".repeat(random.usize(..3));
            format!("abcdefghijklm{extra}nopqrstuvwxyz")
        };
        let found = runs(&String::from_iter((0..100).map(step)));
        assert!(
            matches!(found[..], [[..26, 99 | 100, 26..=28]]),
            "{found:?}"
        );
    }

    #[test]
    fn random_kernels_make_no_long_loop() {
        let mut random = fastrand::Rng::with_seed(3);
        let text = String::from_iter((0..5000).map(|_| random.alphanumeric()));
        assert!(runs(&text).iter().all(|[_, steps, _]| *steps <= 4));
    }
}
