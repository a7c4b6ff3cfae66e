//! Packing metrics into as few passes as the blocks' slots allow.
//!
//! A metric's events stay in one pass wherever they fit one, since values from two runs need not agree.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::Event;

/// Placements tried in the search for a plan with one pass fewer. The problem is NP-hard.
const EFFORT: usize = 4000;

type Events<'a> = BTreeSet<&'a Event>;

/// The slots that the events take in each block. An accumulated one takes two.
fn demand<'a>(events: impl IntoIterator<Item = &'a Event>) -> BTreeMap<&'a str, usize> {
    let mut blocks = BTreeMap::new();
    for event in events {
        *blocks.entry(event.block.as_str()).or_default() += event.slots();
    }
    blocks
}

struct Packer<'a, F> {
    slots: F,
    /// What must stay together, the hardest to place first.
    units: Vec<Events<'a>>,
}

impl<'a, F: Fn(&str) -> usize> Packer<'a, F> {
    fn fits(&self, pass: &Events<'a>, unit: &Events<'a>) -> bool {
        let all = || pass.union(unit).copied();
        // An accumulator reads the slot before it, so a counter can have only one.
        let accumulated: Vec<u32> =
            all().filter(|event| event.accumulate.is_some()).map(|event| event.number).collect();
        !accumulated.windows(2).any(|pair| pair[0] == pair[1])
            && demand(all()).iter().all(|(block, used)| *used <= (self.slots)(block))
    }

    /// The passes that `unit` could join, the one that shares most with it first.
    fn choices(&self, passes: &[Events<'a>], unit: &Events<'a>) -> Vec<usize> {
        let mut choices: Vec<usize> =
            (0..passes.len()).filter(|index| self.fits(&passes[*index], unit)).collect();
        choices.sort_by_key(|index| Reverse(passes[*index].intersection(unit).count()));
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
        let Some(unit) = self.units.get(next) else { return true };
        let first_empty = passes.iter().position(BTreeSet::is_empty).unwrap_or(passes.len());
        for index in self.choices(passes, unit).into_iter().filter(|index| *index <= first_empty) {
            let Some(left) = effort.checked_sub(1) else { break };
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
    let mut packer = Packer { slots, units: Vec::new() };
    for events in
        metrics.iter().map(|metric| Events::from_iter(*metric)).filter(|events| !events.is_empty())
    {
        let is_whole = packer.fits(&Events::new(), &events);
        packer.units.extend(if is_whole {
            vec![events]
        } else {
            events.into_iter().map(|event| Events::from([event])).collect()
        });
    }
    packer
        .units
        .sort_by_key(|unit| Reverse(demand(unit.iter().copied()).into_values().sum::<usize>()));
    let all: Events = packer.units.iter().flatten().copied().collect();
    let fewest = demand(all)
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

    /// SQ events from 20 on are accumulated.
    fn event((block, number): (usize, u32)) -> Event {
        let accumulate = (block == 0 && number >= 20).then_some(Resolution::High);
        Event {
            block: BLOCKS[block].0.into(),
            number,
            accumulate,
            name: format!("{block}.{number}"),
        }
    }

    fn used(events: &BTreeSet<Event>, block: &str) -> usize {
        events
            .iter()
            .filter(|event| event.block == block)
            .map(|event| if event.accumulate.is_some() { 2 } else { 1 })
            .sum()
    }

    fn is_legal(events: &BTreeSet<Event>) -> bool {
        BLOCKS.iter().all(|(block, slots)| used(events, block) <= *slots)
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
                is_legal(&in_pass(pass).flat_map(|(_, events)| events.clone()).collect())
            })
        })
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
