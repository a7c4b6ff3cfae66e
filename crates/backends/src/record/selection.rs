//! Which dispatches are counted, and with which group of events.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use launch::{Request, Selection};
use regex_lite::Regex;
use rustc_hash::FxHashMap;
use shard::Queued;

use crate::process::panics::lock;
use crate::process::threads::without_signals;
use crate::record::group_turns::GroupTurns;

/// The start of the names of HIP's stream wait and write kernels. A wait spins until other work
/// lets it end.
const STREAM_OPERATIONS: &[u8] = b"__amd_rocclr_streamOps";
/// Demangling recurses deeply, and the stack of the application's thread may be small.
const DEMANGLER_STACK: usize = 8 << 20;

/// What selection knows of one loaded copy of a kernel. Each GPU has its own copy, and rocprofv3
/// numbers iterations so too.
pub struct KernelTally {
    /// A stream wait or write of HIP's must not keep other kernels off the GPU, so it is never
    /// counted.
    pub is_stream_operation: bool,
    /// Shared by all kernels of this name. `None` if the name is not to be counted.
    turns: Option<&'static Mutex<GroupTurns>>,
    dispatches: AtomicU64,
}

impl KernelTally {
    const fn uncounted(is_stream_operation: bool) -> Self {
        Self {
            is_stream_operation,
            turns: None,
            dispatches: AtomicU64::new(0),
        }
    }
}

pub struct Selector {
    /// `None` if no dispatch is counted.
    request: Option<&'static Request>,
    /// Each with whether a name must match it, or must not.
    patterns: Vec<(Regex, bool)>,
    turns_by_symbol: Mutex<FxHashMap<Vec<u8>, Option<&'static Mutex<GroupTurns>>>>,
}

impl Selector {
    pub fn new(request: Option<&'static Request>) -> Self {
        let request = request.filter(|request| !request.counters.is_empty());
        let lists = request.into_iter().flat_map(|request| {
            [
                (&request.selection.include, true),
                (&request.selection.exclude, false),
            ]
        });
        // The launcher has refused any pattern that does not compile.
        let patterns = lists.flat_map(|(list, must_match)| {
            list.iter()
                .filter_map(move |text| Some((Regex::new(text).ok()?, must_match)))
        });
        Self {
            request,
            patterns: patterns.collect(),
            turns_by_symbol: Mutex::default(),
        }
    }

    /// The tally for a kernel that runs for the first time since it was loaded.
    pub fn tally(&self, symbol: &[u8]) -> &'static KernelTally {
        static UNCOUNTED: KernelTally = KernelTally::uncounted(false);
        static STREAM_OPERATION: KernelTally = KernelTally::uncounted(true);
        if symbol.starts_with(STREAM_OPERATIONS) {
            return &STREAM_OPERATION;
        }
        let Some(request) = self.request else {
            return &UNCOUNTED;
        };
        let new_turns = || {
            self.includes(&request.selection, symbol)
                .then(|| &*Box::leak(Box::default()))
        };
        let turns = *lock(&self.turns_by_symbol)
            .entry(symbol.to_vec())
            .or_insert_with(new_turns);
        Box::leak(Box::new(KernelTally {
            turns,
            ..KernelTally::uncounted(false)
        }))
    }

    /// Whether a kernel's name passes the selection's tests.
    fn includes(&self, selection: &Selection, symbol: &[u8]) -> bool {
        let test = || {
            let name = selection.names.apply(symbol);
            let parts = &selection.kernels;
            self.patterns
                .iter()
                .all(|(pattern, must_match)| pattern.is_match(&name) == *must_match)
                && (parts.is_empty() || parts.iter().any(|part| name.contains(part)))
        };
        !selection.tests_names()
            || thread::scope(|scope| {
                let worker = without_signals(|| {
                    thread::Builder::new()
                        .stack_size(DEMANGLER_STACK)
                        .spawn_scoped(scope, test)
                });
                worker.map_or_else(|_| test(), |worker| worker.join().unwrap_or(false))
            })
    }

    /// The group, of `groups`, to count a dispatch with. `None` leaves it uncounted.
    ///
    /// `is_in_range` says whether the dispatch is in a ROCTx range that `--roctx-include` selects.
    pub fn choose(
        &self,
        tally: &KernelTally,
        queued: &Queued,
        is_in_range: bool,
        groups: usize,
    ) -> Option<usize> {
        let turns = tally.turns?;
        let request = self.request?;
        let selection = &request.selection;
        let is_chosen = selection.has_iteration(tally.dispatches.fetch_add(1, Relaxed) + 1)
            && selection.has_dispatch(queued.dispatch)
            && (selection.range.is_none() || is_in_range);
        match groups {
            0 => None,
            1 => is_chosen.then_some(0),
            _ => is_chosen.then(|| {
                lock(turns).take(queued, groups, request.dispatches_per_group.unwrap_or(1))
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use shard::{DispatchId, KernelId, NodeId, QueueId};

    use super::*;

    fn selector(selection: Selection) -> Selector {
        let request = Request {
            counters: vec!["SQ_WAVES".to_owned()],
            selection,
            ..Request::default()
        };
        Selector::new(Some(Box::leak(Box::new(request))))
    }

    fn is_counted(selector: &Selector, tally: &KernelTally, dispatch: u64, in_range: bool) -> bool {
        let queued = Queued {
            dispatch: DispatchId(dispatch),
            kernel: KernelId(0),
            node: NodeId(1),
            queue: QueueId(1),
            stream: None,
            thread: None,
            grid: [64, 1, 1],
            workgroup: [64, 1, 1],
            lds_bytes: 0,
            scratch_bytes: 0,
            correlation: 0,
            label: None,
        };
        selector.choose(tally, &queued, in_range, 1).is_some()
    }

    #[test]
    fn a_demangled_name_must_match_every_include_and_no_exclude() {
        let selector = selector(Selection {
            include: vec!["^gemm".to_owned()],
            exclude: vec!["half".to_owned()],
            ..Selection::default()
        });
        let symbols = ["_Z4gemmPf.kd", "_Z9gemm_halfPf.kd", "_Z4axpyPf.kd"];
        let counted = symbols
            .map(|symbol| is_counted(&selector, selector.tally(symbol.as_bytes()), 1, false));
        assert_eq!(counted, [true, false, false]);
    }

    #[test]
    fn each_loaded_copy_of_a_kernel_has_iterations_of_its_own() {
        let selector = selector(Selection {
            iterations: vec![2..=3],
            ..Selection::default()
        });
        for tally in [selector.tally(b"scale.kd"), selector.tally(b"scale.kd")] {
            let counted =
                [1, 2, 3, 4].map(|dispatch| is_counted(&selector, tally, dispatch, false));
            assert_eq!(counted, [false, true, true, false]);
        }
    }

    #[test]
    fn a_dispatch_must_be_among_the_selected_ids_and_in_the_selected_range() {
        let selector = selector(Selection {
            dispatches: Some(5..=6),
            range: Some("step".to_owned()),
            ..Selection::default()
        });
        let tally = selector.tally(b"scale.kd");
        assert!(is_counted(&selector, tally, 5, true));
        assert!(!is_counted(&selector, tally, 6, false));
        assert!(!is_counted(&selector, tally, 7, true));
    }

    #[test]
    fn a_stream_wait_is_never_counted() {
        let selector = selector(Selection::default());
        let tally = selector.tally(b"__amd_rocclr_streamOpsWait.kd");
        assert!(tally.is_stream_operation);
        assert!(!is_counted(&selector, tally, 1, false));
    }
}
