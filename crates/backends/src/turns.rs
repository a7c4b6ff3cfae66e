//! Which group of events counts a dispatch, where groups take turns.

use rustc_hash::FxHashMap;
use shard::{KernelId, Queued};

/// A kernel's further shapes are each taken for a new one at every launch.
const MOST_SHAPES: usize = 1024;
/// In this many rounds the groups come as they were given, so that a short run is easy to read.
const ROUNDS_IN_ORDER: u64 = 4;

/// A kernel on one GPU, with its grid, its workgroup and its LDS.
type Shape = (KernelId, [u64; 3], [u32; 3], u32);

/// The turns of one kernel name.
#[derive(Default)]
pub struct Turns {
    /// Each shape's first group, and its counted dispatches.
    shapes: FxHashMap<Shape, (u64, u64)>,
    /// The first launches of shapes take turns too, since many shapes come only once.
    first_launches: u64,
}

impl Turns {
    /// The group, of `groups`, for a dispatch. Each has `length` dispatches in its turn.
    pub fn take(&mut self, queued: &Queued, groups: usize, length: u64) -> usize {
        let (groups, length) = (groups as u64, length.max(1));
        let shape = (
            queued.kernel,
            queued.grid,
            queued.workgroup,
            queued.lds_bytes,
        );
        if let Some((first, counted)) = self.shapes.get_mut(&shape) {
            let group = (*first + group_of(*counted / length, groups)) % groups;
            *counted += 1;
            return group as usize;
        }
        let first = group_of(self.first_launches / length, groups);
        self.first_launches += 1;
        if self.shapes.len() < MOST_SHAPES {
            self.shapes.insert(shape, (first, 1));
        }
        first as usize
    }
}

/// Every round gives each group one turn. Which group begins it follows no period, so that none of the program's can
/// keep a launch with one group, and is the same in every run.
fn group_of(turn: u64, groups: u64) -> u64 {
    let round = turn / groups;
    let first = if round < ROUNDS_IN_ORDER {
        0
    } else {
        fastrand::Rng::with_seed(round).u64(..groups)
    };
    (first + turn % groups) % groups
}
