//! Which dispatches are counted, and with which group of events.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use launch::Request;
use regex_lite::Regex;
use rustc_hash::FxHashMap;
use shard::{Kernel, Queued};

use crate::rocr::SPINNING;
use crate::turns::Turns;
use crate::{lock, threads};

/// Demangling recurses deeply, and the launching thread's stack may be small.
const DEMANGLER_STACK: usize = 8 << 20;

/// The dispatches so far of one loaded copy of a kernel. Each GPU has its own, and rocprofv3 numbers iterations so too.
pub struct Tally {
    /// HIP's stream wait and write kernels. Such a kernel must not keep others off the GPU, so it is never counted.
    pub spins: bool,
    /// Those of its name, unless that is not to be counted.
    turns: Option<&'static Mutex<Turns>>,
    launched: AtomicU64,
}

pub struct Selector {
    request: &'static Request,
    /// Each with whether a name must match it, or must not.
    patterns: Vec<(Regex, bool)>,
    turns: Mutex<FxHashMap<Vec<u8>, Option<&'static Mutex<Turns>>>>,
}

impl Selector {
    pub fn new(request: &'static Request) -> Self {
        let both = [
            (&request.selection.include, true),
            (&request.selection.exclude, false),
        ];
        // The launcher has compiled them too.
        let patterns = both.into_iter().flat_map(|(list, wanted)| {
            list.iter()
                .filter_map(move |text| Some((Regex::new(text).ok()?, wanted)))
        });
        Self {
            request,
            patterns: patterns.collect(),
            turns: Mutex::default(),
        }
    }

    /// For a kernel that runs for the first time since it was loaded.
    pub fn tally(&self, Kernel { symbol, .. }: &Kernel) -> &'static Tally {
        const fn uncounted(spins: bool) -> Tally {
            Tally {
                spins,
                turns: None,
                launched: AtomicU64::new(0),
            }
        }
        static UNCOUNTED: [Tally; 2] = [uncounted(false), uncounted(true)];
        let spins = symbol.starts_with(SPINNING);
        if spins || self.request.counters.is_empty() {
            return &UNCOUNTED[usize::from(spins)];
        }
        let turns = *lock(&self.turns)
            .entry(symbol.clone())
            .or_insert_with(|| self.includes(symbol).then(|| &*Box::leak(Box::default())));
        Box::leak(Box::new(Tally {
            turns,
            ..uncounted(false)
        }))
    }

    fn includes(&self, symbol: &[u8]) -> bool {
        let selection = &self.request.selection;
        let test = || {
            let (name, parts) = (selection.names.apply(symbol), &selection.kernels);
            self.patterns
                .iter()
                .all(|(pattern, wanted)| pattern.is_match(&name) == *wanted)
                && (parts.is_empty() || parts.iter().any(|part| name.contains(part)))
        };
        !selection.tests_names()
            || thread::scope(|scope| {
                let worker = threads::without_signals(|| {
                    thread::Builder::new()
                        .stack_size(DEMANGLER_STACK)
                        .spawn_scoped(scope, test)
                });
                worker.map_or_else(|_| test(), |worker| worker.join().unwrap_or(false))
            })
    }

    /// The group, of `groups`, to count a dispatch with. `None` leaves it uncounted.
    pub fn choose(
        &self,
        tally: &Tally,
        queued: &Queued,
        is_in_range: bool,
        groups: usize,
    ) -> Option<usize> {
        let (selection, turns) = (&self.request.selection, tally.turns?);
        let is_chosen = selection.has_iteration(tally.launched.fetch_add(1, Relaxed) + 1)
            && selection.has_dispatch(queued.dispatch)
            && (selection.range.is_none() || is_in_range);
        match groups {
            0 => None,
            1 => is_chosen.then_some(0),
            _ => {
                is_chosen.then(|| lock(turns).take(queued, groups, self.request.turn.unwrap_or(1)))
            }
        }
    }
}
