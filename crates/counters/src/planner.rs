//! Packing metrics into as few passes as the blocks' slots allow.
//!
//! A metric's events stay in one pass wherever they fit one, since values from two runs need not agree.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::Event;

/// Placements tried in the search for a plan with one pass fewer. The problem is NP-hard.
const EFFORT: usize = 4000;

type Events<'a> = BTreeSet<&'a Event>;

/// The slots that events, in their order, take in each block.
///
/// An accumulator adds up the slot before its own. aqlprofile puts the plain event there, asked for or not.
pub fn slots_taken<'a>(events: impl IntoIterator<Item = &'a Event>) -> BTreeMap<&'a str, usize> {
    let (mut blocks, mut before) = (BTreeMap::new(), None);
    for event in events {
        let is_new = !before
            .replace(event)
            .is_some_and(|before| event.has_source_of(before));
        *blocks.entry(event.block.as_str()).or_default() +=
            usize::from(is_new) + usize::from(event.accumulate.is_some());
    }
    blocks
}

/// Two accumulators of one counter among events in their order. aqlprofile would have the second add up the first.
pub fn accumulated_twice<'a>(
    events: impl IntoIterator<Item = &'a Event>,
) -> Option<[&'a Event; 2]> {
    let mut before = None;
    events
        .into_iter()
        .filter(|event| event.accumulate.is_some())
        .find_map(|event| {
            before
                .replace(event)
                .filter(|before| event.has_source_of(before))
                .map(|before| [before, event])
        })
}

struct Packer<'a, F> {
    slots: F,
    /// What must stay together, the hardest to place first.
    units: Vec<Events<'a>>,
}

impl<'a, F: Fn(&str) -> usize> Packer<'a, F> {
    fn fits(&self, pass: &Events<'a>, unit: &Events<'a>) -> bool {
        let all = || pass.union(unit).copied();
        accumulated_twice(all()).is_none()
            && slots_taken(all())
                .iter()
                .all(|(block, used)| *used <= (self.slots)(block))
    }

    /// The passes that `unit` could join, the one that shares most with it first.
    fn choices(&self, passes: &[Events<'a>], unit: &Events<'a>) -> Vec<usize> {
        let mut choices: Vec<usize> = (0..passes.len())
            .filter(|index| self.fits(&passes[*index], unit))
            .collect();
        choices.sort_by_cached_key(|index| {
            let is_shared =
                |event: &&&Event| passes[*index].iter().any(|it| it.has_source_of(event));
            Reverse(unit.iter().filter(is_shared).count())
        });
        choices
    }

    fn greedily(&self) -> Vec<Events<'a>> {
        let mut passes: Vec<Events> = Vec::new();
        for unit in &self.units {
            match self.choices(&passes, unit).first() {
                Some(index) => passes[*index].extend(unit),
                None => passes.push(unit.clone()),
            }
        }
        passes
    }

    /// Places the units from `next` on in the given passes, going back where that fails.
    fn search(&self, passes: &mut [Events<'a>], mut next: usize, effort: &mut usize) -> bool {
        while self
            .units
            .get(next)
            .is_some_and(|unit| passes.iter().any(|pass| unit.is_subset(pass)))
        {
            next += 1;
        }
        let Some(unit) = self.units.get(next) else {
            return true;
        };
        let first_empty = passes
            .iter()
            .position(BTreeSet::is_empty)
            .unwrap_or(passes.len());
        for index in self
            .choices(passes, unit)
            .into_iter()
            .filter(|index| *index <= first_empty)
        {
            let Some(left) = effort.checked_sub(1) else {
                break;
            };
            *effort = left;
            let before = passes[index].clone();
            passes[index].extend(unit);
            if self.search(passes, next + 1, effort) {
                return true;
            }
            passes[index] = before;
        }
        false
    }
}

/// Passes that hold every event of these metrics, where a block counts `slots(block)` at once.
pub fn pack(metrics: &[&BTreeSet<Event>], slots: impl Fn(&str) -> usize) -> Vec<BTreeSet<Event>> {
    let mut packer = Packer {
        slots,
        units: Vec::new(),
    };
    for events in metrics
        .iter()
        .map(|metric| Events::from_iter(*metric))
        .filter(|events| !events.is_empty())
    {
        let is_whole = packer.fits(&Events::new(), &events);
        packer.units.extend(if is_whole {
            vec![events]
        } else {
            events
                .into_iter()
                .map(|event| Events::from([event]))
                .collect()
        });
    }
    packer.units.sort_by_key(|unit| {
        Reverse(
            slots_taken(unit.iter().copied())
                .into_values()
                .sum::<usize>(),
        )
    });
    let all: Events = packer.units.iter().flatten().copied().collect();
    let fewest = slots_taken(all)
        .into_iter()
        .map(|(block, used)| used.div_ceil((packer.slots)(block).max(1)))
        .max()
        .unwrap_or(0);
    let mut best = packer.greedily();
    while best.len() > fewest {
        let mut passes = vec![Events::new(); best.len() - 1];
        if !packer.search(&mut passes, 0, &mut EFFORT.clone()) {
            break;
        }
        best = passes;
    }
    best.into_iter()
        .filter(|pass| !pass.is_empty())
        .map(|pass| pass.into_iter().cloned().collect())
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::Resolution;

    const BLOCKS: [(&str, usize); 3] = [("SQ", 8), ("TCC", 4), ("TA", 2)];

    fn slots(block: &str) -> usize {
        BLOCKS.iter().find(|(name, _)| *name == block).unwrap().1
    }

    /// From 20 on, an SQ event accumulates one of the first four.
    fn event((block, number): (usize, u32)) -> Event {
        let accumulate = (block == 0 && number >= 20).then_some(Resolution::High);
        Event {
            block: BLOCKS[block].0.into(),
            number: if accumulate.is_some() {
                number - 20
            } else {
                number
            },
            accumulate,
            name: format!("{block}.{number}"),
        }
    }

    fn used(events: &BTreeSet<Event>, block: &str) -> usize {
        let own = events.iter().filter(|event| event.block == block);
        let registers =
            own.flat_map(|event| [(event.number, None), (event.number, event.accumulate)]);
        BTreeSet::from_iter(registers).len()
    }

    fn is_legal(events: &BTreeSet<Event>) -> bool {
        BLOCKS
            .iter()
            .all(|(block, slots)| used(events, block) <= *slots)
    }

    fn metrics(
        inputs: std::ops::Range<usize>,
        count: std::ops::Range<usize>,
    ) -> impl Strategy<Value = Vec<BTreeSet<Event>>> {
        prop::collection::vec(
            prop::collection::btree_set((0..3usize, 0..24u32).prop_map(event), inputs),
            count,
        )
    }

    fn plan(metrics: &[BTreeSet<Event>]) -> Vec<BTreeSet<Event>> {
        pack(&Vec::from_iter(metrics), slots)
    }

    /// Whether some assignment of the metrics to `count` passes is legal, by trying them all.
    fn is_possible(metrics: &[BTreeSet<Event>], count: usize) -> bool {
        (0..count.pow(metrics.len() as u32)).any(|choice| {
            let in_pass = |pass| {
                (0..)
                    .zip(metrics)
                    .filter(move |(index, _)| choice / count.pow(*index) % count == pass)
            };
            (0..count).all(|pass| {
                is_legal(
                    &in_pass(pass)
                        .flat_map(|(_, events)| events.clone())
                        .collect(),
                )
            })
        })
    }

    #[test]
    fn a_level_shares_its_slot_with_one_accumulator() {
        let singles =
            |numbers: &[u32]| Vec::from_iter(numbers.iter().map(|it| [event((0, *it))].into()));
        assert_eq!(plan(&singles(&[0, 20, 4, 5, 6, 7, 8, 9])).len(), 1);
        assert_eq!(plan(&singles(&[1, 20, 4, 5, 6, 7, 8, 9])).len(), 2);
        assert_eq!(plan(&singles(&[0, 1, 2, 3, 20, 21, 22, 23])).len(), 1);
        let low = Event {
            accumulate: Some(Resolution::Low),
            ..event((0, 20))
        };
        assert_eq!(
            plan(&[singles(&[0, 20]), vec![[low].into()]].concat()).len(),
            2
        );
    }

    proptest! {
        #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_plan_exceeds_a_limit_drops_an_event_or_splits_a_metric_that_fits(metrics in metrics(0..7, 0..20)) {
            let passes = plan(&metrics);
            prop_assert!(passes.iter().all(|pass| is_legal(pass) && !pass.is_empty()));
            prop_assert_eq!(BTreeSet::from_iter(passes.iter().flatten()), BTreeSet::from_iter(metrics.iter().flatten()));
            for metric in metrics.iter().filter(|metric| is_legal(metric) && !metric.is_empty()) {
                prop_assert!(passes.iter().any(|pass| metric.is_subset(pass)));
            }
        }

        #[test]
        fn plain_counters_take_as_many_passes_as_their_fullest_block(metrics in metrics(1..2, 1..100)) {
            let all = metrics.iter().flatten().cloned().collect();
            prop_assert_eq!(Some(plan(&metrics).len()), BLOCKS.iter().map(|(block, slots)| used(&all, block).div_ceil(*slots)).max());
        }

        #[test]
        fn a_small_request_could_not_do_with_a_pass_fewer(mut metrics in metrics(2..6, 2..7)) {
            metrics.retain(is_legal);
            let passes = plan(&metrics).len();
            prop_assert!(passes <= 1 || !is_possible(&metrics, passes - 1));
        }
    }
}
