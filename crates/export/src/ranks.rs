//! The ranks that a recording should have, and does not.

use std::collections::BTreeSet;

use launch::{LARGEST_WORLD, Launch, is_one_of_numbered_names, ranks};
use shard::Rank;

use crate::{Member, Recording};

impl Recording {
    /// Notes the wanted ranks of which nothing was heard. One that ran and used no GPU is not missing.
    ///
    /// `elsewhere` are the ranks of these launches that have files of their own.
    pub fn find_missing_ranks(&mut self, launches: &[Launch], elsewhere: &[u32]) {
        let joined: Vec<Rank> = launches
            .iter()
            .flat_map(|launch| ranks::joined(&launch.folder))
            .collect();
        let world_of =
            |ranks: &mut dyn Iterator<Item = Rank>| ranks.filter_map(|rank| rank.world_size).max();
        let all = || self.members.iter().chain(&self.hosts);
        let recorded = || self.members.iter().filter_map(Member::rank);
        let world = world_of(&mut recorded()).or(world_of(&mut joined.iter().copied()));
        let of_one_host = all()
            .zip(all().skip(1))
            .all(|(one, next)| one.hostname() == next.hostname());
        let is_partial = match (launches, &joined[..]) {
            ([launch], [rank]) if is_one_of_numbered_names(launch, *rank) => true,
            // A launcher that starts the ranks itself has them all, whatever the name.
            ([_], [_, ..]) => self.settings.name_is_partial,
            ([_], []) => self.settings.name_is_partial && self.settings.name_by_rank.is_empty(),
            _ => false,
        };
        if is_partial && of_one_host {
            return;
        }
        // Under torchrun, the launchers are ranks of another world than the processes.
        let heard = recorded().chain(joined.into_iter().filter(|rank| rank.world_size == world));
        let heard: BTreeSet<u32> = heard
            .map(|rank| rank.index)
            .chain(elsewhere.iter().copied())
            .collect();
        let is_missing = |rank: &u32| !heard.contains(rank) && self.settings.request.wants(*rank);
        self.missing_ranks = (0..world.unwrap_or(0).min(LARGEST_WORLD))
            .filter(is_missing)
            .collect();
        if !self.missing_ranks.is_empty() {
            self.problems.warnings.insert(format!(
                "of {} ranks, these are missing: {}. They ran without rocprof-rs or a GPU, or have not begun yet",
                world.unwrap_or(0),
                spell_ranges(&self.missing_ranks)
            ));
        }
    }
}

/// Ascending numbers as `0-3,8`.
fn spell_ranges(numbers: &[u32]) -> String {
    let runs = numbers
        .chunk_by(|earlier, later| earlier + 1 == *later)
        .map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
    runs.collect::<Vec<_>>().join(",")
}
