//! The ranks that a recording should have, and does not.

use std::collections::BTreeSet;

use launch::{LARGEST_WORLD, Launch, is_one_of_numbered_names, ranks};
use shard::Rank;

use crate::notices::NoticeCode;
use crate::shards::{ProcessShard, Recording};

fn largest_world(ranks: &[Rank]) -> Option<u32> {
    ranks.iter().filter_map(|rank| rank.world_size).max()
}

impl Recording {
    /// Notes the wanted ranks of which nothing was heard. A rank that ran and used no GPU is not
    /// missing.
    ///
    /// `elsewhere` are the ranks of these launches that have files of their own.
    pub fn find_missing_ranks(&mut self, launches: &[Launch], elsewhere: &[u32]) {
        let joined: Vec<Rank> = launches
            .iter()
            .flat_map(|launch| ranks::joined(&launch.folder))
            .collect();
        if self.is_named_for_part_of_job(launches, &joined) {
            return;
        }
        let recorded: Vec<Rank> = self
            .processes
            .iter()
            .filter_map(ProcessShard::rank)
            .collect();
        let world = largest_world(&recorded).or(largest_world(&joined));
        // Under torchrun, the launchers are ranks of another world than the processes.
        let joined = joined.iter().filter(|rank| rank.world_size == world);
        let heard = recorded.iter().chain(joined).map(|rank| rank.index);
        let heard: BTreeSet<u32> = heard.chain(elsewhere.iter().copied()).collect();
        let world = world.unwrap_or(0);
        let is_missing = |rank: &u32| !heard.contains(rank) && self.settings.request.wants(*rank);
        self.missing_ranks = (0..world.min(LARGEST_WORLD)).filter(is_missing).collect();
        if !self.missing_ranks.is_empty() {
            let text = format!(
                "of {world} ranks, these are missing: {}. They ran without rocprof-rs or a GPU, \
                 or have not begun yet",
                spell_ranges(&self.missing_ranks)
            );
            self.notices.warning(NoticeCode::RanksMissing, text);
        }
    }

    /// Whether the output name is one rank's or one host's, so that the others are not missing from
    /// it.
    fn is_named_for_part_of_job(&self, launches: &[Launch], joined: &[Rank]) -> bool {
        let mut pairs = self.shards().zip(self.shards().skip(1));
        let is_of_one_host = pairs.all(|(one, next)| one.hostname() == next.hostname());
        let is_partial = match (launches, joined) {
            ([launch], [rank]) if is_one_of_numbered_names(launch, *rank) => true,
            ([_], [_, ..]) => self.settings.name_is_partial,
            // A launcher that starts the ranks itself has them all, even under `%rank%`.
            ([_], []) => self.settings.name_is_partial && self.settings.name_by_rank.is_empty(),
            _ => false,
        };
        is_partial && is_of_one_host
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

#[test]
fn ranks_are_spelt_as_slurm_spells_them() {
    assert_eq!(spell_ranges(&[0, 1, 2, 3, 8, 10, 11]), "0-3,8,10-11");
}
