//! What the tracing hooks in ROCr's tables share.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rocm::hsa::{Agent, Functions, Owner, Pool};
use shard::NodeId;

use crate::process::progress::ProgressWait;
use crate::process::state::{Lifecycle, Part, Role};
use crate::runtime::rocr::Rocr;

/// How many traced copies have not been recorded yet. A copy may outlast the tracer that it began
/// under.
pub static COPIES_IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);
pub static WAIT_FOR_COPIES: ProgressWait = ProgressWait::new();

pub struct Tracer {
    pub rocr: &'static Rocr,
    /// The entries below the hooks: the backend's, or ROCr's own.
    pub next: Functions,
    /// Every CPU, then every GPU.
    pub owners: Vec<(Owner, NodeId)>,
    pub ticks_per_second: u64,
}

impl Lifecycle for Tracer {
    fn drain(&self) {
        if self.rocr.is_live_in_this_process() {
            WAIT_FOR_COPIES.wait_until(|| COPIES_IN_FLIGHT.load(Relaxed) == 0);
        }
    }
}

// SAFETY: no other type has this role.
unsafe impl Part for Tracer {
    const ROLE: Role = Role::Tracer;
}

impl Tracer {
    pub fn node_of(&self, agent: Agent) -> Option<NodeId> {
        self.owners
            .iter()
            .find(|(owner, _)| owner.handle == agent)
            .map(|(_, node)| *node)
    }

    pub fn node_with(&self, pool: Pool) -> Option<NodeId> {
        self.owners
            .iter()
            .find(|(owner, _)| owner.pools.contains(&pool))
            .map(|(_, node)| *node)
    }
}
