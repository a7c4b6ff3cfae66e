//! The ranks that a recording should have, and does not.

use std::collections::BTreeSet;
use std::fs;

use launch::{Launch, Output, ranks};
use shard::Rank;

use crate::{Member, Recording};

/// A stray variable must not make the list of missing ranks endless.
const LARGEST_WORLD: u32 = 1 << 20;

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

/// Whether the shell has put the rank into the name, as in `-o run$SLURM_PROCID`.
///
/// The `0` of `run0` or `v0.3` may mean nothing, so this looks for another rank of the job under the name that it would have.
pub fn is_one_of_numbered_names(launch: &Launch, rank: Rank) -> bool {
    let Some(output) = Output::of_launch(&launch.folder) else {
        return false;
    };
    let path = output.0.to_string_lossy();
    let pieces = path
        .as_bytes()
        .chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit());
    let pieces: Vec<_> = pieces.map(String::from_utf8_lossy).collect();
    let places: Vec<usize> = (0..pieces.len())
        .filter(|at| pieces[*at].parse() == Ok(rank.index))
        .collect();
    let has_rank = |changed: &[usize], other: u32, is_padded: bool| {
        let piece = |(at, piece): (usize, &std::borrow::Cow<str>)| match changed.contains(&at) {
            true => format!(
                "{other:0width$}",
                width = if is_padded { piece.len() } else { 0 }
            ),
            false => piece.to_string(),
        };
        let name = Output(
            pieces
                .iter()
                .enumerate()
                .map(piece)
                .collect::<String>()
                .into(),
        );
        let mut folders = fs::read_dir(name.shards()).into_iter().flatten().flatten();
        folders.any(|folder| {
            let is_other = |joined: &Rank| joined.index == other;
            ranks::joined(&folder.path()).iter().any(is_other)
                && Launch::at(&folder.path()).settings.job == launch.settings.job
        })
    };
    let wanted = |ranks: &mut dyn Iterator<Item = u32>| {
        Vec::from_iter(
            ranks
                .filter(|other| launch.settings.request.wants(*other))
                .take(2),
        )
    };
    let world = rank.world_size.unwrap_or(0).min(LARGEST_WORLD);
    let others = [
        wanted(&mut (0..rank.index).rev()),
        wanted(&mut (rank.index + 1..world)),
    ]
    .concat();
    let mut changes = places.chunks(1).chain(places.chunks(places.len().max(1)));
    changes.any(|changed| {
        others
            .iter()
            .any(|other| has_rank(changed, *other, false) || has_rank(changed, *other, true))
    })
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
