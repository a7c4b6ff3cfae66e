//! Following the calls that `explain` has chosen of each kernel.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rustc_hash::FxHashMap;
use shard::{LabelId, NodeId, Queued};

use crate::process::panics::lock;
use crate::record::group_turns::{Shape, shape_of};

/// A kernel as a trace knows it, however often it is loaded: a number for its symbol, and the hash
/// of its code.
pub type Identity = (usize, u64);

/// The chosen calls of one name, and how far this process has come.
pub struct Calls {
    chosen: &'static [u64],
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    calls: FxHashMap<(NodeId, Identity), u64>,
    /// How many further dispatches of each shape are to be counted.
    owed: FxHashMap<Shape, u64>,
}

impl Calls {
    /// Whether to count this next call. Each chosen call begins a `round` of dispatches of its
    /// shape, so that every group of events gets that shape.
    pub fn take(&self, kernel: Identity, queued: &Queued, round: u64) -> bool {
        let progress = &mut *lock(&self.progress);
        let call = progress.calls.entry((queued.node, kernel)).or_default();
        *call += 1;
        if self.chosen.contains(call) {
            let owed = progress.owed.entry(shape_of(queued)).or_default();
            *owed = owed.saturating_add(round);
        }
        match progress.owed.get_mut(&shape_of(queued)) {
            Some(owed @ 1..) => {
                *owed -= 1;
                true
            }
            _ => self.chosen.is_empty(),
        }
    }
}

pub struct CallsByName {
    by_name: BTreeMap<&'static str, &'static Calls>,
    /// The ROCTx ranges that rename kernels to one of those names.
    by_label: Mutex<FxHashMap<LabelId, &'static Calls>>,
}

impl CallsByName {
    pub fn new(chosen: &'static launch::ChosenCalls) -> Self {
        let start = |(name, chosen): (&'static String, &'static Vec<u64>)| {
            let progress = Mutex::default();
            (&**name, &*Box::leak(Box::new(Calls { chosen, progress })))
        };
        Self {
            by_name: chosen.iter().map(start).collect(),
            by_label: Mutex::default(),
        }
    }

    pub fn of_name(&self, name: &str) -> Option<&'static Calls> {
        self.by_name.get(name).copied()
    }

    pub fn add_label(&self, label: LabelId, text: &[u8]) {
        if let Some(calls) = self.of_name(&String::from_utf8_lossy(text)) {
            lock(&self.by_label).insert(label, calls);
        }
    }

    pub fn of_label(&self, label: LabelId) -> Option<&'static Calls> {
        lock(&self.by_label).get(&label).copied()
    }
}
