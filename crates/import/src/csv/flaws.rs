//! The rows of CSV files that cannot count as they stand, and saying so.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashSet;

use super::sheet::{Column, Sheet};
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    Nameless,
    Repeated,
    NoTime,
    EndsBeforeStart,
    ImpossibleTime,
}

#[derive(Default)]
pub struct RowFlaws {
    /// Hashes of the rows and dispatches so far.
    seen: FxHashSet<u64>,
    /// The place of the first row with each flaw, and how many rows have it.
    flaws: BTreeMap<Flaw, (String, u64)>,
}

pub fn hash(identity: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    identity.hash(&mut hasher);
    hasher.finish()
}

/// Times count from the host's boot. No kernel begins in its first second and lasts a minute, and
/// none ends centuries later.
fn is_impossible(start: u64, end: u64) -> bool {
    const SECOND: u64 = 1_000_000_000;
    start < SECOND && end > 60 * SECOND || end > i64::MAX as u64
}

impl RowFlaws {
    pub fn note(&mut self, flaw: Flaw, sheet: &Sheet) {
        self.flaws
            .entry(flaw)
            .or_insert_with(|| (sheet.place(), 0))
            .1 += 1;
    }

    /// Whether nothing with this identity has come before.
    pub fn is_first(&mut self, identity: impl Hash) -> bool {
        self.seen.insert(hash(identity))
    }

    /// Whether the current row has been in any file of its pass before.
    pub fn is_repeat(&mut self, sheet: &Sheet, pass: Option<u32>) -> bool {
        let is_repeat = !self.is_first((pass, sheet.fingerprint()));
        if is_repeat {
            self.note(Flaw::Repeated, sheet);
        }
        is_repeat
    }

    /// The current row's start and end, if they can be true. A GPU that has not written a time
    /// leaves 0.
    pub fn times(&mut self, sheet: &Sheet, columns: [Column; 2]) -> Result<Option<[u64; 2]>> {
        match [sheet.whole(columns[0])?, sheet.whole(columns[1])?] {
            _ if columns == [None; 2] => {}
            [Some(start @ 1..), Some(end)] if is_impossible(start, end) => {
                self.note(Flaw::ImpossibleTime, sheet)
            }
            [Some(start @ 1..), Some(end)] if start <= end => return Ok(Some([start, end])),
            [Some(1..), Some(1..)] => self.note(Flaw::EndsBeforeStart, sheet),
            _ => self.note(Flaw::NoTime, sheet),
        }
        Ok(None)
    }

    pub fn notes(self) -> impl Iterator<Item = String> {
        self.flaws.into_iter().map(|(flaw, (first, count))| {
            let what = match flaw {
                Flaw::Nameless => "rows without a Kernel_Name, such as totals, are left out",
                Flaw::Repeated => "rows that repeat an earlier one are left out",
                Flaw::NoTime => "rows whose start or end is 0 or empty add no time",
                Flaw::EndsBeforeStart => "rows that end before they start add no time",
                Flaw::ImpossibleTime => {
                    "rows whose start or end cannot be a time since boot add no time"
                }
            };
            format!("{what}: {count} of them, from {first}")
        })
    }
}
