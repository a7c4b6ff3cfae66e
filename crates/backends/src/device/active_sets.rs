//! The event sets that intercept dispatches on one GPU.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use crate::device::claim::Claim;
use crate::process::panics::lock;
use crate::runtime::counter_group::CounterGroup;

struct ActiveSet {
    /// The thread whose dispatches the set counts. `None` while the set stops.
    thread: Option<u32>,
    group: &'static CounterGroup,
}

#[derive(Default)]
struct Active {
    sets: Vec<ActiveSet>,
    /// The sets share this.
    claim: Option<Claim>,
}

/// How a dispatch is to run, as far as event sets go.
pub enum SetAdmission {
    /// No set intercepts. The caller owes a call of [`ActiveSets::ungated_dispatch_ended`].
    Ungated,
    /// Other threads' sets intercept.
    Gated,
    /// The dispatch is counted for its thread's set. The caller owes that group's sums the
    /// dispatch's end.
    Counted(&'static CounterGroup),
}

#[derive(Default)]
pub struct ActiveSets {
    active: Mutex<Active>,
    are_gating: AtomicBool,
    /// Dispatches in flight that passed no gate.
    ungated: AtomicU64,
}

impl ActiveSets {
    pub fn are_gating(&self) -> bool {
        self.are_gating.load(SeqCst)
    }

    /// Decides on a dispatch of `thread`.
    pub fn admit(&self, thread: Option<u32>) -> SetAdmission {
        // In this order, a set that starts either sees the dispatch or is seen by it.
        self.ungated.fetch_add(1, SeqCst);
        if !self.are_gating() {
            return SetAdmission::Ungated;
        }
        self.ungated_dispatch_ended();
        let active = lock(&self.active);
        let Some(own) = active
            .sets
            .iter()
            .find(|set| thread.is_some() && set.thread == thread)
        else {
            return SetAdmission::Gated;
        };
        if let Some(sums) = &own.group.sums {
            sums.dispatch_began();
        }
        SetAdmission::Counted(own.group)
    }

    pub fn ungated_dispatch_ended(&self) {
        self.ungated.fetch_sub(1, SeqCst);
    }

    pub fn has_ungated_dispatches(&self) -> bool {
        self.ungated.load(SeqCst) != 0
    }

    /// Has `group` count the dispatches of `thread`. The first set calls `claim`.
    ///
    /// Returns false, and adds nothing, if that thread has a set already.
    pub fn add<E>(
        &self,
        thread: u32,
        group: &'static CounterGroup,
        claim: impl FnOnce() -> Result<Claim, E>,
    ) -> Result<bool, E> {
        let thread = Some(thread);
        let mut active = lock(&self.active);
        if active.sets.iter().any(|set| set.thread == thread) {
            return Ok(false);
        }
        if active.claim.is_none() {
            active.claim = Some(claim()?);
        }
        active.sets.push(ActiveSet { thread, group });
        self.are_gating.store(true, SeqCst);
        Ok(true)
    }

    /// Gives `group` no more dispatches. Other kernels still pass a gate until it is removed.
    pub fn begin_removal(&self, group: &CounterGroup) {
        for set in &mut lock(&self.active).sets {
            if std::ptr::eq(set.group, group) {
                set.thread = None;
            }
        }
    }

    pub fn remove(&self, group: &CounterGroup) {
        let mut active = lock(&self.active);
        active.sets.retain(|set| !std::ptr::eq(set.group, group));
        if active.sets.is_empty() {
            self.are_gating.store(false, SeqCst);
            active.claim = None;
        }
    }
}
