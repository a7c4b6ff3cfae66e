//! Counting the dispatches that pauses leave out, by which the merge finds the same dispatch in
//! every pass.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;
use shard::{DispatchId, Kernel, KernelId, Lane, NodeId, Record, Skipped};

use crate::process::panics::lock;
use crate::record::window::Pause;

/// The skipped dispatches of one kernel name on one GPU. Each array is indexed by [`Pause`].
pub struct KernelSkips {
    /// The first kernel of that name on that GPU.
    kernel: KernelId,
    since_recorded: [AtomicU64; 2],
    in_all: [AtomicU64; 2],
}

fn skipped(counts: &[AtomicU64; 2], read: impl Fn(&AtomicU64) -> u64) -> Skipped {
    Skipped {
        by_program: read(&counts[Pause::ByProgram as usize]),
        by_switch: read(&counts[Pause::BySwitch as usize]),
    }
}

impl KernelSkips {
    /// Writes the skips that came just before `dispatch`, into the lane that it is about to go
    /// into.
    pub fn record(&self, dispatch: DispatchId, lane: &mut Lane) {
        let count = skipped(&self.since_recorded, |count| count.swap(0, Relaxed));
        if count != Skipped::default() {
            lane.append(&Record::SkippedBefore(dispatch, count));
        }
    }
}

#[derive(Default)]
pub struct AllSkips {
    by_name: Mutex<FxHashMap<(NodeId, Vec<u8>), &'static KernelSkips>>,
    have_grown: AtomicBool,
}

impl AllSkips {
    pub fn of(&self, kernel: &Kernel) -> &'static KernelSkips {
        let new = || KernelSkips {
            kernel: kernel.id,
            since_recorded: Default::default(),
            in_all: Default::default(),
        };
        lock(&self.by_name)
            .entry((kernel.node, kernel.symbol.clone()))
            .or_insert_with(|| Box::leak(Box::new(new())))
    }

    pub fn add(&self, skips: &KernelSkips, pause: Pause) {
        skips.since_recorded[pause as usize].fetch_add(1, Relaxed);
        skips.in_all[pause as usize].fetch_add(1, Relaxed);
        self.have_grown.store(true, Relaxed);
    }

    /// Whether a dispatch has been skipped since the totals were last written. Safe in a signal
    /// handler.
    pub fn have_grown(&self) -> bool {
        self.have_grown.load(Relaxed)
    }

    /// Gives `write` a record of each kernel's total, unless none has grown.
    pub fn write_totals(&self, write: impl Fn(&Record<'_>)) {
        if self.have_grown.swap(false, Relaxed) {
            for skips in lock(&self.by_name).values() {
                let count = skipped(&skips.in_all, |count| count.load(Relaxed));
                write(&Record::SkippedInAll(skips.kernel, count));
            }
        }
    }
}
