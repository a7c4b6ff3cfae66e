//! Which dispatches are counted, and with which group of events.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use regex_lite::Regex;
use rustc_hash::FxHashMap;
use shard::{DispatchId, Request};

use crate::rocr::SPINNING;
use crate::{lock, threads};

/// Demangling recurses deeply, and the launching thread's stack may be small.
const DEMANGLER_STACK: usize = 8 << 20;

/// A kernel name's dispatches so far.
#[derive(Default)]
pub struct Tally {
    /// HIP's stream wait and write kernels. Such a kernel must not keep others off the GPU, so it is never counted.
    pub spins: bool,
    is_included: bool,
    launched: AtomicU64,
    counted: AtomicU64,
}

pub struct Selector {
    request: &'static Request,
    /// Each with whether a name must match it, or must not.
    patterns: Vec<(Regex, bool)>,
    tallies: Mutex<FxHashMap<Vec<u8>, &'static Tally>>,
}

impl Selector {
    pub fn new(request: &'static Request) -> Self {
        let both = [(&request.selection.include, true), (&request.selection.exclude, false)];
        // The launcher has compiled them too.
        let patterns = both.into_iter().flat_map(|(list, wanted)| {
            list.iter().filter_map(move |text| Some((Regex::new(text).ok()?, wanted)))
        });
        Self { request, patterns: patterns.collect(), tallies: Mutex::default() }
    }

    /// Copies of a kernel on several GPUs, or loaded again, share one tally.
    pub fn tally(&self, symbol: &[u8]) -> &'static Tally {
        const fn uncounted(spins: bool) -> Tally {
            Tally {
                spins,
                is_included: false,
                launched: AtomicU64::new(0),
                counted: AtomicU64::new(0),
            }
        }
        static UNCOUNTED: [Tally; 2] = [uncounted(false), uncounted(true)];
        let spins = symbol.starts_with(SPINNING);
        if self.request.counters.is_empty() {
            return &UNCOUNTED[usize::from(spins)];
        }
        lock(&self.tallies).entry(symbol.to_vec()).or_insert_with(|| {
            Box::leak(Box::new(Tally {
                spins,
                is_included: !spins && self.includes(symbol),
                ..Tally::default()
            }))
        })
    }

    fn includes(&self, symbol: &[u8]) -> bool {
        let test = || {
            let name = self.request.selection.names.apply(symbol);
            self.patterns.iter().all(|(pattern, wanted)| pattern.is_match(&name) == *wanted)
        };
        self.patterns.is_empty()
            || thread::scope(|scope| {
                let worker = threads::without_signals(|| {
                    thread::Builder::new().stack_size(DEMANGLER_STACK).spawn_scoped(scope, test)
                });
                worker.map_or_else(|_| test(), |worker| worker.join().unwrap_or(false))
            })
    }

    /// The group, of `groups`, to count a dispatch with. `None` leaves it uncounted.
    pub fn choose(
        &self,
        tally: &Tally,
        dispatch: DispatchId,
        is_in_range: bool,
        groups: usize,
    ) -> Option<usize> {
        let selection = &self.request.selection;
        let iteration = tally.is_included.then(|| tally.launched.fetch_add(1, Relaxed) + 1)?;
        let is_chosen = groups > 0
            && (selection.iterations.is_empty()
                || selection.iterations.iter().any(|range| range.contains(&iteration)))
            && selection.dispatches.as_ref().is_none_or(|range| range.contains(&dispatch.0))
            && (selection.range.is_none() || is_in_range);
        is_chosen.then(|| {
            (tally.counted.fetch_add(1, Relaxed) / self.request.turn.unwrap_or(1).max(1)) as usize
                % groups
        })
    }
}
