//! The timeline's lanes, reduced to as many boxes as a page can hold.

use std::collections::HashMap;

use serde::Serialize;

use crate::profile::{Lane, LaneKind, Profile, Slice};

const MOST_BOXES: usize = 200_000;
const MOST_LANES: usize = 2048;
const MOST_NAMES: usize = 10_000;
const NAME_WIDTH: usize = 100;
/// Ranges that nest deeper share the last row.
const DEEPEST: usize = 6;

#[derive(Serialize)]
pub struct Timeline {
    /// The moment that the page's times count from.
    #[serde(skip)]
    pub origin: u64,
    length: u64,
    names: Vec<String>,
    lanes: Vec<Row>,
    /// Whether any box stands for several slices.
    is_aggregated: bool,
    lanes_left_out: usize,
}

#[derive(Serialize)]
struct Row {
    group: String,
    label: String,
    /// Five numbers for each box: its start after that of the one before, its length, the name that
    /// took the most of it, its slices, and the percent of it that they fill.
    boxes: Vec<u64>,
}

fn label(profile: &Profile, lane: &Lane) -> String {
    let gpu = lane.gpu.map_or("Host", |gpu| {
        profile.timeline.gpus[gpu]
            .label
            .split(" of ")
            .next()
            .unwrap_or_default()
            .split(" (")
            .next()
            .unwrap_or_default()
    });
    match lane.kind {
        LaneKind::Markers => format!("Thread {} ranges", lane.id),
        LaneKind::Calls => format!("Thread {} calls", lane.id),
        LaneKind::Queue => format!("{gpu} queue {}", lane.id),
        LaneKind::Copies => format!("{gpu} copies"),
    }
}

/// A thread's slices by how deep they nest. A GPU's slices stay in one row.
fn levels(lane: &Lane) -> Vec<std::borrow::Cow<'_, [Slice]>> {
    if lane.gpu.is_some() {
        return vec![lane.slices[..].into()];
    }
    let mut levels: Vec<Vec<Slice>> = Vec::new();
    for slice in &lane.slices {
        let depth = levels
            .iter()
            .position(|level| level.last().is_some_and(|last| last.end <= slice.start))
            .unwrap_or(levels.len())
            .min(DEEPEST - 1);
        levels.resize_with(levels.len().max(depth + 1), Vec::new);
        levels[depth].push(*slice);
    }
    levels.into_iter().map(Into::into).collect()
}

impl Timeline {
    pub fn new(profile: &Profile) -> Self {
        let slices = || {
            let threads = profile
                .sampled
                .threads
                .iter()
                .filter(|thread| thread.about.start > 0)
                .map(|thread| [thread.about.start, thread.about.end]);
            profile
                .timeline
                .lanes
                .iter()
                .flat_map(|lane| &lane.slices)
                .map(|slice| [slice.start, slice.end])
                .chain(threads)
                .chain(
                    profile
                        .timeline
                        .series
                        .values()
                        .flatten()
                        .map(|(start, end, _)| [*start, *end]),
                )
        };
        let first = slices().map(|[start, _]| start).min().unwrap_or(0);
        let last = slices().map(|[_, end]| end).max().unwrap_or(0);
        let mut rows: Vec<_> = profile
            .timeline
            .lanes
            .iter()
            .flat_map(|lane| {
                levels(lane)
                    .into_iter()
                    .enumerate()
                    .map(move |level| (lane, level))
            })
            .collect();
        let lanes_left_out = rows.len().saturating_sub(MOST_LANES);
        rows.truncate(MOST_LANES);
        let allowed =
            super::budget::fair_share(rows.iter().map(|(_, (_, slices))| slices.len()), MOST_BOXES);
        let mut timeline = Self {
            origin: first,
            length: (last - first).max(1),
            names: vec!["other".to_owned()],
            lanes: Vec::new(),
            is_aggregated: false,
            lanes_left_out,
        };
        let mut numbers: HashMap<(bool, u32), usize> = HashMap::new();
        for (lane, (depth, slices)) in rows {
            let is_queue = lane.kind == LaneKind::Queue;
            let step = if slices.len() > allowed {
                (slices[slices.len() - 1].start - slices[0].start) / allowed as u64 + 1
            } else {
                0
            };
            let mut boxes = Vec::new();
            let mut before = first;
            for together in
                slices.chunk_by(|one, next| step > 0 && one.start / step == next.start / step)
            {
                let (start, end, name, filled) = combine(together);
                let name = match is_queue {
                    true => profile.timeline.grids[name as usize].kernel as u32,
                    false => name,
                };
                let number = *numbers.entry((is_queue, name)).or_insert_with(|| {
                    let name = if is_queue {
                        &profile.naming[name as usize].short_name
                    } else {
                        &profile.timeline.names.all[name as usize]
                    };
                    timeline.names.extend(
                        (timeline.names.len() < MOST_NAMES)
                            .then(|| codeobj::abbreviate(name, NAME_WIDTH)),
                    );
                    (timeline.names.len() - 1) * usize::from(timeline.names.len() < MOST_NAMES)
                });
                let percent =
                    (100.0 * filled as f64 / (end - start).max(1) as f64).min(100.0) as u64;
                boxes.extend([
                    start - std::mem::replace(&mut before, start),
                    end - start,
                    number as u64,
                    together.len() as u64,
                    percent,
                ]);
                timeline.is_aggregated |= together.len() > 1;
            }
            let label = if depth == 0 {
                label(profile, lane)
            } else {
                String::new()
            };
            timeline.lanes.push(Row {
                group: profile.timeline.processes[&lane.process].label.clone(),
                label,
                boxes,
            });
        }
        timeline
    }
}

/// The start and the end of some slices, the name with the most time, and the time of all.
fn combine(slices: &[Slice]) -> (u64, u64, u32, u64) {
    let mut times: rustc_hash::FxHashMap<u32, u64> = Default::default();
    slices
        .iter()
        .for_each(|slice| *times.entry(slice.name).or_default() += slice.end - slice.start);
    let name = times
        .iter()
        .max_by_key(|(name, time)| (**time, **name))
        .map_or(0, |(name, _)| *name);
    (
        slices[0].start,
        slices.iter().map(|slice| slice.end).max().unwrap_or(0),
        name,
        times.values().sum(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::made_up::{DISPATCH, MadeUpDispatch, profile, repeated};

    #[test]
    fn boxes_count_from_the_first_slice_and_from_each_other() {
        let call = MadeUpDispatch {
            start: 5000,
            nanoseconds: 30,
            ..DISPATCH
        };
        let timeline = Timeline::new(&profile(&repeated(call, 2, 70)));
        assert_eq!((timeline.origin, timeline.length), (5000, 130));
        assert_eq!(timeline.lanes[0].label, "GPU 0 queue 1");
        assert_eq!(
            timeline.lanes[0].boxes,
            [0, 30, 1, 1, 100, 100, 30, 1, 1, 100]
        );
        assert_eq!(timeline.names[1], "kernel");
    }
}
