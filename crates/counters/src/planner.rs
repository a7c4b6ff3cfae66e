//! Packing metrics into as few passes as the blocks' slots allow.
//!
//! A metric's events stay in one pass if they fit into one, since values from two runs need not
//! agree.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::event::Event;

/// How many placements the search for a plan with one pass fewer may try. The problem is NP-hard.
const MOST_PLACEMENTS: usize = 4000;

type Events<'a> = BTreeSet<&'a Event>;

/// The slots that `events`, which must be sorted, take in each block.
///
/// An accumulator adds up the slot before its own. aqlprofile puts the plain event there, whether
/// or not it was asked for.
pub fn slots_taken<'a>(events: impl IntoIterator<Item = &'a Event>) -> BTreeMap<&'a str, usize> {
    let mut blocks = BTreeMap::new();
    let mut previous: Option<&Event> = None;
    for event in events {
        let is_new_source = !previous.is_some_and(|previous| event.has_source_of(previous));
        let slots = usize::from(is_new_source) + usize::from(event.accumulate.is_some());
        *blocks.entry(event.block.as_str()).or_default() += slots;
        previous = Some(event);
    }
    blocks
}

/// Finds two accumulators of one counter among sorted `events`. They cannot share a pass, since
/// aqlprofile would have the second add up the first.
pub fn accumulated_twice<'a>(
    events: impl IntoIterator<Item = &'a Event>,
) -> Option<[&'a Event; 2]> {
    let mut previous: Option<&Event> = None;
    for event in events
        .into_iter()
        .filter(|event| event.accumulate.is_some())
    {
        if let Some(previous) = previous.filter(|previous| event.has_source_of(previous)) {
            return Some([previous, event]);
        }
        previous = Some(event);
    }
    None
}

struct Packer<'a, F> {
    slots: F,
    /// The sets of events that must each stay in one pass, the largest first.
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

    /// The passes that `unit` could join, sorted by how many events they already share with it.
    fn choices(&self, passes: &[Events<'a>], unit: &Events<'a>) -> Vec<usize> {
        let mut choices: Vec<usize> = (0..passes.len())
            .filter(|index| self.fits(&passes[*index], unit))
            .collect();
        choices.sort_by_cached_key(|index| {
            let is_shared = |event: &&&Event| {
                passes[*index]
                    .iter()
                    .any(|other| other.has_source_of(event))
            };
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

    /// Places the units from `next` on into `passes`, with backtracking. Returns whether all
    /// fitted.
    fn search(
        &self,
        passes: &mut [Events<'a>],
        mut next: usize,
        placements_left: &mut usize,
    ) -> bool {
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
        // Empty passes are all alike, so only the first is tried.
        let first_empty = passes
            .iter()
            .position(BTreeSet::is_empty)
            .unwrap_or(passes.len());
        for index in self
            .choices(passes, unit)
            .into_iter()
            .filter(|index| *index <= first_empty)
        {
            let Some(left) = placements_left.checked_sub(1) else {
                break;
            };
            *placements_left = left;
            let before = passes[index].clone();
            passes[index].extend(unit);
            if self.search(passes, next + 1, placements_left) {
                return true;
            }
            passes[index] = before;
        }
        false
    }
}

/// Returns passes that hold every event of `metrics`. A block counts `slots(block)` events at once.
pub fn pack(metrics: &[&BTreeSet<Event>], slots: impl Fn(&str) -> usize) -> Vec<BTreeSet<Event>> {
    let mut packer = Packer {
        slots,
        units: Vec::new(),
    };
    for metric in metrics.iter().filter(|metric| !metric.is_empty()) {
        let events = Events::from_iter(*metric);
        if packer.fits(&Events::new(), &events) {
            packer.units.push(events);
        } else {
            packer
                .units
                .extend(events.into_iter().map(|event| Events::from([event])));
        }
    }
    let size = |unit: &Events| {
        slots_taken(unit.iter().copied())
            .into_values()
            .sum::<usize>()
    };
    packer.units.sort_by_key(|unit| Reverse(size(unit)));

    let all: Events = packer.units.iter().flatten().copied().collect();
    let lower_bound = slots_taken(all)
        .into_iter()
        .map(|(block, used)| used.div_ceil((packer.slots)(block).max(1)))
        .max()
        .unwrap_or(0);
    let mut best = packer.greedily();
    while best.len() > lower_bound {
        let mut passes = vec![Events::new(); best.len() - 1];
        let mut placements_left = MOST_PLACEMENTS;
        if !packer.search(&mut passes, 0, &mut placements_left) {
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
    use crate::expression::Resolution;

    const BLOCKS: [(&str, usize); 3] = [("SQ", 8), ("TCC", 4), ("TA", 2)];

    fn slots(block: &str) -> usize {
        BLOCKS.iter().find(|(name, _)| *name == block).unwrap().1
    }

    /// The SQ events numbered 20 to 23 are the accumulators of events 0 to 3.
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
        let singles = |numbers: &[u32]| {
            Vec::from_iter(numbers.iter().map(|number| [event((0, *number))].into()))
        };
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

    #[test]
    fn a_plan_is_found_where_first_fit_needs_a_pass_more() {
        // With SQ's eight slots, first fit makes 4+3, 3+2+2 and 2, whereas 4+2+2 and 3+3+2 fit.
        let metrics = [4..8, 8..11, 11..14, 14..16, 16..18, 18..20]
            .map(|numbers| numbers.map(|number| event((0, number))).collect());
        assert_eq!(plan(&metrics).len(), 2);
    }

    fn seeded() -> Config {
        Config {
            cases: 48,
            rng_seed: RngSeed::Fixed(5),
            failure_persistence: None,
            ..Config::default()
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_plan_exceeds_a_limit_drops_an_event_or_splits_a_metric_that_fits(
            metrics in metrics(0..7, 0..20)
        ) {
            let passes = plan(&metrics);
            prop_assert!(passes.iter().all(|pass| is_legal(pass) && !pass.is_empty()));
            let planned = BTreeSet::from_iter(passes.iter().flatten());
            prop_assert_eq!(planned, BTreeSet::from_iter(metrics.iter().flatten()));
            for metric in metrics.iter().filter(|metric| is_legal(metric) && !metric.is_empty()) {
                prop_assert!(passes.iter().any(|pass| metric.is_subset(pass)));
            }
        }

        #[test]
        fn plain_counters_take_as_many_passes_as_their_fullest_block(
            metrics in metrics(1..2, 1..100)
        ) {
            let all = metrics.iter().flatten().cloned().collect();
            let needed = BLOCKS.iter().map(|(block, slots)| used(&all, block).div_ceil(*slots));
            prop_assert_eq!(Some(plan(&metrics).len()), needed.max());
        }

        #[test]
        fn a_small_request_could_not_do_with_a_pass_fewer(mut metrics in metrics(2..6, 2..7)) {
            metrics.retain(is_legal);
            let passes = plan(&metrics).len();
            prop_assert!(passes <= 1 || !is_possible(&metrics, passes - 1));
        }
    }
}
