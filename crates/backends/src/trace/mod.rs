//! Tracing all but kernels: API calls, markers, copies and allocations. It is the same on both backends.

mod batch_copies;
pub mod calls;
mod copies;
pub mod in_flight;
pub mod journal;
pub mod libraries;
mod memory;
mod owners;
mod scratch;
mod stack;
pub mod tables;
mod waiting;

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use rocm::hsa::{Agent, Api, ApiTable, Functions, Owner, Pool};
use rocm::topology;
use shard::{Domain, NodeId, NoticeKind};

use crate::recorder::Recorder;
use crate::rocr::Rocr;

const HSA: [(Api, Domain); 4] = [
    (Api::Core, Domain::HsaCore),
    (Api::Amd, Domain::HsaAmd),
    (Api::Image, Domain::HsaImage),
    (Api::Finalizer, Domain::HsaFinalizer),
];

/// What the hooks in ROCr's tables share. It is never freed.
struct Hooked {
    rocr: &'static Rocr,
    /// The entries below the hooks: the backend's, or ROCr's own.
    next: Functions,
    owners: Vec<(Owner, NodeId)>,
    ticks_per_second: u64,
}

static HOOKED: AtomicPtr<Hooked> = AtomicPtr::new(null_mut());

impl Hooked {
    fn current() -> Option<&'static Self> {
        // SAFETY: they are never freed.
        unsafe { HOOKED.load(Ordering::Acquire).as_ref() }
    }

    fn node_of(&self, agent: Agent) -> Option<NodeId> {
        self.owners
            .iter()
            .find(|(owner, _)| owner.handle == agent)
            .map(|(_, node)| *node)
    }

    fn node_with(&self, pool: Pool) -> Option<NodeId> {
        self.owners
            .iter()
            .find(|(owner, _)| owner.pools.contains(&pool))
            .map(|(_, node)| *node)
    }
}

pub fn notice_missing(recorder: &Recorder, kind: NoticeKind, calls: &str, cause: &str) {
    recorder.notice(kind, format!("there is no trace of {calls}: {cause}"));
}

/// Whether any trace is asked for that comes from our hooks in ROCr's tables.
pub fn needs_rocr(request: &launch::Request) -> bool {
    let others = [Domain::Copy, Domain::Allocation, Domain::Scratch];
    HSA.map(|(_, domain)| domain)
        .iter()
        .chain(&others)
        .any(|it| request.domains.contains(it))
}

pub fn notice_unknown_tables(recorder: &Recorder) {
    if needs_rocr(recorder.request) {
        let text = "HSA calls, copies, allocations and scratch memory are not traced, since this ROCr's tables are \
                    not known; a newer rocprof-rs may know them";
        recorder.notice(NoticeKind::Loss, text.to_owned());
    }
}

/// Puts our hooks above the backend's, so that they see the application's calls and not the backend's own.
///
/// Once `table` is published, they call its present entries, also where they were in an earlier one.
///
/// # Safety
/// No other thread is calling through `table`, which has none of these hooks.
pub unsafe fn hook(table: &mut ApiTable, rocr: &'static Rocr) {
    let launch = rocr.recorder.launch;
    let Some(next) = table
        .functions()
        .ok()
        .filter(|_| needs_rocr(&launch.request))
    else {
        return;
    };
    let nodes = topology::read().unwrap_or_default();
    let with_node = |owner: Owner| {
        let gpu = owner.gpu_id.and_then(|id| {
            nodes
                .iter()
                .find(|node| node.get("gpu_id") == u64::from(id))
        });
        let node = NodeId(gpu.map_or(owner.node, |gpu| gpu.node));
        (owner, node)
    };
    let owners = rocr.hsa.owners().into_iter().map(with_node).collect();
    let hooked = Hooked {
        rocr,
        next,
        owners,
        ticks_per_second: rocr.hsa.timestamp_frequency().unwrap_or(0),
    };
    HOOKED.store(Box::leak(Box::new(hooked)), Ordering::Release);
    // SAFETY: the caller's promise, and each hook calls the function that it replaces.
    unsafe {
        if launch.traces(Domain::Copy) {
            copies::hook(table, rocr);
        }
        // The ends of a copy may be virtual memory, whose pool only these hooks see.
        if launch.traces(Domain::Allocation) || launch.traces(Domain::Copy) {
            table.install(&memory::hooks());
        }
        if launch.traces(Domain::Scratch) {
            scratch::hook(table);
        }
        for (api, domain) in HSA.into_iter().filter(|(_, domain)| launch.traces(*domain)) {
            let names = api.names();
            tables::wrap(domain, table.entries(api), |operation| {
                operation < names.len()
            });
            journal::name_operations(domain, names);
        }
    }
}
