//! Whose memory lies at each end of a copy.
//!
//! The agents that an application names choose the engine, and need not own the memory: HIP names
//! one GPU for both ends of a copy between two, and OpenMP names the GPU for the host's memory too.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rocm::hsa::{CopyEnd, Hooks, Memory, Pool, Status, Transfer};
use shard::{NodeId, Place};

use crate::process::panics::lock;
use crate::process::state::Part;
use crate::trace::tracer::Tracer;

/// The node of each handle of virtual memory that this process made.
static HANDLES: Mutex<BTreeMap<u64, NodeId>> = Mutex::new(BTreeMap::new());
/// Mappings of virtual memory, by their start. An older ROCr knows only the reserved range around
/// them.
static MAPPINGS: Mutex<BTreeMap<u64, Mapping>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy)]
struct Mapping {
    end: u64,
    /// `None` for an imported handle.
    node: Option<NodeId>,
}

pub fn hooks() -> Hooks {
    Hooks {
        virtual_map: Some(map),
        virtual_unmap: Some(unmap),
        ..Hooks::default()
    }
}

/// The source and the destination.
pub fn ends(tracer: &Tracer, transfer: &Transfer) -> [Place; 2] {
    let names_one_agent = transfer.source.agent == transfer.destination.agent;
    [transfer.source, transfer.destination].map(|end| Place {
        node: owner(tracer, end, names_one_agent),
        address: end.address,
    })
}

/// Where nothing says whose the memory is, the agent that the application named stands.
fn owner(tracer: &Tracer, end: CopyEnd, names_one_agent: bool) -> Option<NodeId> {
    let named = end.agent.and_then(|agent| tracer.node_of(agent));
    if end.address == 0 {
        return named;
    }
    let before = lock(&MAPPINGS)
        .range(..=end.address)
        .next_back()
        .map(|(_, mapping)| *mapping);
    if let Some(mapping) = before.filter(|mapping| end.address < mapping.end) {
        return mapping.node.or(named);
    }
    let host = || {
        let mut cpus = tracer
            .owners
            .iter()
            .filter(|(owner, _)| owner.gpu_id.is_none())
            .map(|(_, node)| *node);
        cpus.clone().find(|cpu| Some(*cpu) == named).or(cpus.next())
    };
    // SAFETY: the address is in no mapping of virtual memory.
    match unsafe { tracer.rocr.hsa.memory_at(end.address) } {
        Some(Memory::Of(agent)) => tracer.node_of(agent).or(named),
        Some(Memory::Locked) => host(),
        // Managed memory moves, and an application that tells the ends apart may know where it is.
        Some(Memory::Unowned) if names_one_agent => host(),
        Some(Memory::Unowned | Memory::OfHiddenGpu) | None => named,
    }
}

/// Notes the pool of a new handle of virtual memory, or with none that the handle is being
/// released.
pub fn note_handle(tracer: &Tracer, handle: u64, pool: Option<Pool>) {
    tracer
        .rocr
        .if_live(|| match pool.and_then(|pool| tracer.node_with(pool)) {
            Some(node) => lock(&HANDLES).insert(handle, node),
            None => lock(&HANDLES).remove(&handle),
        });
}

unsafe extern "C" fn map(start: u64, bytes: u64, offset: u64, handle: u64, flags: u64) -> Status {
    let Some(tracer) = Tracer::current() else {
        return Status::ERROR;
    };
    // SAFETY: the application's arguments, as they are.
    let status = unsafe { (tracer.next.virtual_map)(start, bytes, offset, handle, flags) };
    if status == Status::SUCCESS {
        tracer.rocr.if_live(|| {
            let node = lock(&HANDLES).get(&handle).copied();
            lock(&MAPPINGS).insert(
                start,
                Mapping {
                    end: start + bytes,
                    node,
                },
            );
        });
    }
    status
}

unsafe extern "C" fn unmap(start: u64, bytes: u64) -> Status {
    let Some(tracer) = Tracer::current() else {
        return Status::ERROR;
    };
    // The mappings are forgotten first, since another thread may map the range again as soon as
    // ROCr is done. One call may end several.
    let take = || -> Vec<_> {
        let mut all = lock(&MAPPINGS);
        let starts: Vec<u64> = all
            .range(start..start.saturating_add(bytes))
            .map(|(start, _)| *start)
            .collect();
        starts
            .iter()
            .filter_map(|start| all.remove_entry(start))
            .collect()
    };
    let taken = tracer.rocr.if_live(take).unwrap_or_default();
    // SAFETY: the application's arguments, as they are.
    let status = unsafe { (tracer.next.virtual_unmap)(start, bytes) };
    if status != Status::SUCCESS {
        tracer.rocr.if_live(|| lock(&MAPPINGS).extend(taken));
    }
    status
}
