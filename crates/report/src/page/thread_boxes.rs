//! A thread's life as the boxes of its lane. A box is shown as off the CPU only if the thread was
//! so throughout.

use std::collections::BTreeMap;

use shard::cpu::Activity;

use crate::profile::ThreadSample;

#[derive(Clone, Copy)]
/// A stretch of a thread's time that is put down to one node of the call tree.
pub struct Stretch {
    start: u64,
    end: u64,
    node: u32,
    /// The share of the stretch in which the thread ran.
    running: f64,
    is_preempted: bool,
}

/// The node with the most time. Waiting for a CPU says nothing of where a thread was, so anything
/// else comes before it.
fn main_node(parts: impl Iterator<Item = (bool, u32, u64)>) -> u32 {
    let mut times: BTreeMap<(bool, u32), u64> = BTreeMap::new();
    for (is_preempted, node, time) in parts {
        let sum = times.entry((is_preempted, node)).or_default();
        *sum = sum.saturating_add(time);
    }
    let main = times
        .into_iter()
        .max_by_key(|((is_preempted, _), time)| (!is_preempted, *time));
    main.map_or(0, |((_, node), _)| node)
}

/// The stretches of a thread that began at `start`, in order. Blocks have their own times, and what
/// lies between them goes to the next sample.
///
/// Blocks that were only added up have no times. They lower the share in which the thread ran
/// before that sample.
pub fn stretches(
    start: u64,
    samples: &[ThreadSample],
    has_pauses: bool,
    is_preempted: impl Fn(&ThreadSample) -> bool,
) -> Vec<Stretch> {
    let mut all = Vec::new();
    let mut gaps = Vec::new();
    let mut parts = Vec::new();
    let mut reached = start;
    for sample in samples.iter().filter(|sample| sample.nanoseconds > 0) {
        let end = sample.end;
        let node = sample.node;
        let is_preempted = is_preempted(sample);
        if sample.activity == Activity::Blocked {
            let start = end.saturating_sub(sample.nanoseconds).max(reached);
            gaps.push([reached, start]);
            all.push(Stretch {
                start,
                end,
                node,
                running: 0.0,
                is_preempted,
            });
            reached = reached.max(end);
            continue;
        }
        parts.push((is_preempted, node, sample.nanoseconds));
        if sample.activity == Activity::Running {
            gaps.push([reached, end]);
            reached = reached.max(end);
            let weight = parts
                .iter()
                .fold(0, |sum: u64, (.., time)| sum.saturating_add(*time));
            let node = main_node(parts.drain(..));
            let running = sample.nanoseconds as f64 / weight as f64;
            // Time in which recording was off has no weight, and comes before that which has.
            let mut left = if has_pauses { weight } else { u64::MAX };
            for [start, end] in gaps.drain(..).rev() {
                let length = end.saturating_sub(start).min(left);
                left -= length;
                all.push(Stretch {
                    start: end - length,
                    end,
                    node,
                    running,
                    is_preempted: false,
                });
            }
        }
    }
    all.retain(|stretch| stretch.start < stretch.end);
    all.sort_by_key(|stretch| stretch.start);
    all.dedup_by(|next, joined| {
        let goes_on =
            (next.start, next.node, next.running) == (joined.end, joined.node, joined.running);
        joined.end = if goes_on { next.end } else { joined.end };
        goes_on
    });
    all
}

/// At most about `most` boxes, of four numbers each. Short neighbours are combined to that end, and
/// long stretches never.
pub fn boxes(stretches: &[Stretch], most: usize, origin: u64, nodes: &[u32]) -> Vec<u64> {
    // In each step of time, one box of short stretches and one long stretch may begin.
    let step = match stretches {
        [first, .., last] if stretches.len() > most => {
            (last.start - first.start) / (most / 2).max(1) as u64 + 1
        }
        _ => 0,
    };
    let mut before = origin;
    let combine = |together: &[Stretch]| {
        let start = together[0].start.max(before);
        let end = together[together.len() - 1].end;
        let length = end.saturating_sub(start);
        let node = main_node(together.iter().map(|part| {
            (
                part.is_preempted,
                nodes[part.node as usize],
                part.end - part.start,
            )
        }));
        let running: f64 = together
            .iter()
            .map(|part| part.running * (part.end - part.start) as f64)
            .sum();
        let percent = match [0.0, 1.0].map(|all| together.iter().all(|part| part.running == all)) {
            [true, _] => 0,
            [_, true] => 100,
            _ => ((100.0 * running / length.max(1) as f64).round() as u64).clamp(1, 99),
        };
        [
            start - std::mem::replace(&mut before, start),
            length,
            node.into(),
            percent,
        ]
    };
    let are_combined = |one: &Stretch, next: &Stretch| {
        next.end - next.start < step && one.start / step == next.start / step
    };
    stretches.chunk_by(are_combined).flat_map(combine).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORK: u32 = 1;
    const SLEEP: u32 = 2;
    const PREEMPTED: u32 = 3;

    /// Each box's start, end, node and percent, from samples' activities, ends, weights and nodes.
    fn lane(samples: &[(Activity, u64, u64, u32)], has_pauses: bool, most: usize) -> Vec<[u64; 4]> {
        let sample = |&(activity, end, nanoseconds, node)| ThreadSample {
            end,
            nanoseconds,
            node,
            site: 0,
            activity,
        };
        let samples = Vec::from_iter(samples.iter().map(sample));
        let all = stretches(0, &samples, has_pauses, |sample| sample.node == PREEMPTED);
        let mut start = 0;
        let absolute = |it: &[u64]| {
            start += it[0];
            [start, start + it[1], it[2], it[3]]
        };
        boxes(&all, most, 0, &[0, 1, 2, 3])
            .chunks(4)
            .map(absolute)
            .collect()
    }

    #[test]
    fn blocks_that_were_added_up_are_a_share_and_no_stretch() {
        let samples = [
            (Activity::Blocked, 30, 10, SLEEP),
            (Activity::BlockedBriefly, 100, 60, PREEMPTED),
            (Activity::Running, 110, 40, WORK),
        ];
        for has_pauses in [false, true] {
            assert_eq!(
                lane(&samples, has_pauses, 100),
                [[0, 20, 1, 40], [20, 30, 2, 0], [30, 110, 1, 40]]
            );
        }
    }

    #[test]
    fn a_pause_is_left_empty() {
        let samples = [
            (Activity::Blocked, 1030, 10, SLEEP),
            (Activity::Running, 1040, 30, WORK),
        ];
        assert_eq!(
            lane(&samples, true, 100),
            [
                [1000, 1020, 1, 100],
                [1020, 1030, 2, 0],
                [1030, 1040, 1, 100]
            ]
        );
    }

    #[test]
    fn a_combined_box_in_which_the_thread_ran_is_never_off_the_cpu() {
        let mut samples =
            Vec::from_iter((1..=100).map(|turn| (Activity::Blocked, turn * 1000, 999, PREEMPTED)));
        samples.push((Activity::Blocked, 900_000, 799_999, SLEEP));
        samples.push((Activity::Running, 900_001, 102, WORK));
        assert_eq!(
            lane(&samples, false, 8),
            [
                [0, 100_001, 1, 1],
                [100_001, 900_000, 2, 0],
                [900_000, 900_001, 1, 100]
            ]
        );
    }
}
