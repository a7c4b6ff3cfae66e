//! Telling whether each rank of a job writes under a name of its own, which a shell has numbered.

use std::borrow::Cow;
use std::fs;

use shard::Rank;

use crate::folder::Launch;
use crate::output::Output;
use crate::ranks;

/// A stray variable must not make a list of ranks endless.
pub const LARGEST_WORLD: u32 = 1 << 20;
/// How many ranks on each side of a launch's own are looked for.
const NEIGHBOURS: usize = 2;

/// Whether the shell has put the rank into the name, as in `-o run$SLURM_PROCID`.
///
/// Digits alone prove nothing, as in `run0` or `v0.3`. The rule is that a neighbouring rank of the
/// same job has a launch under the name that its own number gives.
pub fn is_one_of_numbered_names(launch: &Launch, rank: Rank) -> bool {
    let Some(output) = Output::of_launch(&launch.folder) else {
        return false;
    };
    let is_wanted = |other: &u32| launch.settings.request.wants(*other);
    let world = rank.world_size.unwrap_or(0).min(LARGEST_WORLD);
    let below = (0..rank.index).rev().filter(is_wanted).take(NEIGHBOURS);
    let above = (rank.index + 1..world).filter(is_wanted).take(NEIGHBOURS);
    below.chain(above).any(|other| {
        let names = renumbered(&output.0.to_string_lossy(), rank.index, other);
        names
            .into_iter()
            .any(|name| has_joined(&Output(name.into()), other, launch))
    })
}

/// The paths that rank `other` would have if the number `own` in `path` is the rank: with each
/// such number replaced or all of them, padded with zeros or not.
fn renumbered(path: &str, own: u32, other: u32) -> Vec<String> {
    let pieces = path
        .as_bytes()
        .chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit());
    let pieces: Vec<Cow<str>> = pieces.map(String::from_utf8_lossy).collect();
    let places: Vec<usize> = (0..pieces.len())
        .filter(|at| pieces[*at].parse() == Ok(own))
        .collect();
    let with = |changed: &[usize], is_padded: bool| {
        let mut pieces = pieces.clone();
        for &place in changed {
            let width = if is_padded { pieces[place].len() } else { 0 };
            pieces[place] = format!("{other:0width$}").into();
        }
        pieces.concat()
    };
    let choices = places.chunks(1).chain(places.chunks(places.len().max(1)));
    let mut paths: Vec<String> = choices
        .flat_map(|changed| [with(changed, false), with(changed, true)])
        .collect();
    paths.sort();
    paths.dedup();
    paths
}

/// Whether `rank` has joined a launch under `name` that is of the same job as `own`.
fn has_joined(name: &Output, rank: u32, own: &Launch) -> bool {
    let mut folders = fs::read_dir(name.shards()).into_iter().flatten().flatten();
    folders.any(|folder| {
        ranks::joined(&folder.path())
            .iter()
            .any(|joined| joined.index == rank)
            && Launch::at(&folder.path()).settings.job == own.settings.job
    })
}

#[test]
fn only_whole_numbers_that_equal_the_rank_are_replaced() {
    assert_eq!(renumbered("out/run003", 3, 4), ["out/run004", "out/run4"]);
    assert_eq!(
        renumbered("v3/run3", 3, 2),
        ["v2/run2", "v2/run3", "v3/run2"]
    );
    assert!(renumbered("out/run33", 3, 4).is_empty());
}
