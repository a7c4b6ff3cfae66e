//! What we have put into ROCr's tables, so that it can be renewed while the application runs, and
//! missed if it is gone.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rocm::hsa::{Api, ApiTable};

/// An entry of the tables that the application calls through.
struct Entry {
    place: &'static AtomicUsize,
    /// What was there before any hook of ours, and what the backend's own hooks then left there.
    below: [usize; 2],
    ours: AtomicUsize,
}

impl Entry {
    /// Whether a function from below our hook is back. Another tool's function there may well call
    /// ours.
    fn is_removed(&self) -> bool {
        let ours = self.ours.load(Acquire);
        let now = self.place.load(Acquire);
        now != ours && self.below.contains(&now)
    }
}

pub struct TableEntries {
    all: Vec<Entry>,
    /// How many entries each table has.
    lengths: [usize; Api::ALL.len()],
}

impl TableEntries {
    /// `original` is a copy of `table` from before the backend hooked it.
    pub fn new(table: &'static ApiTable, original: &ApiTable) -> Self {
        let entry = |(place, original): (&'static AtomicUsize, &AtomicUsize)| Entry {
            place,
            below: [original.load(Relaxed), place.load(Relaxed)],
            ours: place.load(Relaxed).into(),
        };
        Self {
            all: table
                .all_entries()
                .zip(original.all_entries())
                .map(entry)
                .collect(),
            lengths: Api::ALL.map(|api| table.entries(api).len()),
        }
    }

    /// Has the application call the functions of `hooked`, a copy of the tables. TableEntries that
    /// another tool has taken stay.
    pub fn publish(&self, hooked: &ApiTable) {
        for (entry, new) in self.all.iter().zip(hooked.all_entries()) {
            let old = entry.ours.load(Relaxed);
            let new = new.load(Relaxed);
            let renew = |now: usize| (now == old || entry.below.contains(&now)).then_some(new);
            // This fails for an entry that is another tool's.
            let _ = entry.place.fetch_update(Release, Relaxed, renew);
            entry.ours.store(new, Release);
        }
    }

    /// Whether no hook has been removed. Safe in a signal handler.
    pub fn are_in_place(&self) -> bool {
        !self.all.iter().any(Entry::is_removed)
    }

    /// The names of the functions whose hooks are gone.
    pub fn removed(&self) -> Vec<String> {
        let names = Api::ALL
            .into_iter()
            .zip(self.lengths)
            .flat_map(|(api, length)| {
                api.names()
                    .into_iter()
                    .chain(std::iter::repeat("a newer function".into()))
                    .take(length)
            });
        names
            .zip(&self.all)
            .filter(|(_, entry)| entry.is_removed())
            .map(|(name, _)| name)
            .collect()
    }
}

#[test]
fn a_hook_is_gone_only_if_a_function_from_below_it_is_back() {
    let is_removed = |now| {
        let place = Box::leak(Box::new(AtomicUsize::new(now)));
        Entry {
            place,
            below: [1, 2],
            ours: 3.into(),
        }
        .is_removed()
    };
    assert_eq!([1, 2, 3, 4].map(is_removed), [true, true, false, false]);
}
