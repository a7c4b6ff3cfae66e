//! Counting the launches that pauses leave out, by which the merge finds the same launch in every pass.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;
use shard::{DispatchId, Kernel, KernelId, Lane, NodeId, Record, Skipped};

use crate::lock;
use crate::recorder::Recorder;
use crate::window::Pause;

/// Those of one kernel name on one GPU. Each count is by [`Pause`].
pub struct Skips {
    /// The first of that name there.
    kernel: KernelId,
    since_recorded: [AtomicU64; 2],
    in_all: [AtomicU64; 2],
}

#[derive(Default)]
pub struct AllSkips {
    by_name: Mutex<FxHashMap<(NodeId, Vec<u8>), &'static Skips>>,
    have_grown: AtomicBool,
}

fn skipped(counts: &[AtomicU64; 2], read: impl Fn(&AtomicU64) -> u64) -> Skipped {
    let [by_program, by_switch] =
        [Pause::ByProgram, Pause::BySwitch].map(|it| &counts[it as usize]);
    Skipped {
        by_program: read(by_program),
        by_switch: read(by_switch),
    }
}

impl Skips {
    /// `None` in a run that has only one pass.
    pub fn of(recorder: &Recorder, kernel: &Kernel) -> Option<&'static Self> {
        recorder.request.pass.has_others.then(|| {
            let mut by_name = lock(&recorder.skips.by_name);
            *by_name
                .entry((kernel.node, kernel.symbol.clone()))
                .or_insert_with(|| {
                    let (since_recorded, in_all) = Default::default();
                    Box::leak(Box::new(Self {
                        kernel: kernel.id,
                        since_recorded,
                        in_all,
                    }))
                })
        })
    }

    pub fn add(&self, recorder: &Recorder, pause: Pause) {
        self.since_recorded[pause as usize].fetch_add(1, Relaxed);
        self.in_all[pause as usize].fetch_add(1, Relaxed);
        recorder.skips.have_grown.store(true, Relaxed);
    }

    /// Writes those that came just before a dispatch, into the lane that its launch is about to go into.
    pub fn record(&self, dispatch: DispatchId, lane: &mut Lane) {
        let count = skipped(&self.since_recorded, |count| count.swap(0, Relaxed));
        if count != Skipped::default() {
            lane.append(&Record::Resumed(dispatch, count));
        }
    }
}

impl AllSkips {
    /// Whether there are any since the totals were last recorded. Safe in a signal handler.
    pub fn have_grown(&self) -> bool {
        self.have_grown.load(Relaxed)
    }

    pub fn record_totals(&self, recorder: &Recorder) {
        if self.have_grown.swap(false, Relaxed) {
            for skips in lock(&self.by_name).values() {
                let count = skipped(&skips.in_all, |count| count.load(Relaxed));
                recorder.define(&Record::SkippedInAll(skips.kernel, count));
            }
        }
    }
}
