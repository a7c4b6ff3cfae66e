//! The rows and records that cannot count as they stand, and saying so.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashSet;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    Nameless,
    Repeated,
    Malformed,
    NoTime,
    EndsBeforeStart,
    ImpossibleTime,
    RoundedTime,
}

/// A start and an end, or why there are none.
pub type Times = Result<[u64; 2], Flaw>;

/// A GPU that has not written a time leaves 0. Times count from the host's boot, so no kernel
/// begins in its first second and lasts a minute, and none ends centuries later.
pub fn true_times(start: u64, end: u64) -> Times {
    const SECOND: u64 = 1_000_000_000;
    if start == 0 || end == 0 {
        Err(Flaw::NoTime)
    } else if start < SECOND && end > 60 * SECOND || end > i64::MAX as u64 {
        Err(Flaw::ImpossibleTime)
    } else if end < start {
        Err(Flaw::EndsBeforeStart)
    } else {
        Ok([start, end])
    }
}

pub fn hash(identity: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    identity.hash(&mut hasher);
    hasher.finish()
}

#[derive(Default)]
pub struct Flaws {
    /// Hashes of the rows and dispatches so far.
    seen: FxHashSet<u64>,
    /// The place of the first row with each flaw, and how many rows have it.
    flaws: BTreeMap<Flaw, (String, u64)>,
}

impl Flaws {
    /// `place` gives the file and the line.
    pub fn note(&mut self, flaw: Flaw, place: impl FnOnce() -> String) {
        self.flaws.entry(flaw).or_insert_with(|| (place(), 0)).1 += 1;
    }

    /// The times, unless they have a flaw to note.
    pub fn check(&mut self, times: Times, place: impl FnOnce() -> String) -> Option<[u64; 2]> {
        times.map_err(|flaw| self.note(flaw, place)).ok()
    }

    /// Whether nothing with this identity has come before.
    pub fn is_first(&mut self, identity: impl Hash) -> bool {
        self.seen.insert(hash(identity))
    }

    /// `noun` is what the files consist of, such as `rows`.
    pub fn notes(self, noun: &str) -> impl Iterator<Item = String> {
        self.flaws.into_iter().map(move |(flaw, (first, count))| {
            let what = match flaw {
                Flaw::Nameless => "without a Kernel_Name, such as totals, are left out",
                Flaw::Repeated => "that repeat an earlier one are left out",
                Flaw::Malformed => "that are not valid JSON are left out",
                Flaw::NoTime => "whose start or end is 0 or empty add no time",
                Flaw::EndsBeforeStart => "that end before they start add no time",
                Flaw::ImpossibleTime => {
                    "whose start or end cannot be a time since boot add no time"
                }
                Flaw::RoundedTime => {
                    "whose start and end were rounded, as a spreadsheet does, add no time"
                }
            };
            format!("{noun} {what}: {count} of them, from {first}")
        })
    }
}
