//! The scratch memory that ROCr gives to queues and takes back.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rocm::hsa::{Api, ApiTable, Hooks, ScratchAllocated, ScratchEvent, Status};
use shard::{Domain, NodeId, ScratchOperation, What};

use super::Hooked;
use super::calls::{self, Open};
use crate::lock;
use crate::rocr::queues::{Request, creating};

type Handler = unsafe extern "C" fn(*const ScratchEvent) -> Status;

/// In the table's order, where each has a start and an end.
const OPERATIONS: [ScratchOperation; 3] =
    [ScratchOperation::Allocate, ScratchOperation::Free, ScratchOperation::Reclaim];
const HANDLERS: [Handler; 6] =
    [handle::<0>, handle::<1>, handle::<2>, handle::<3>, handle::<4>, handle::<5>];

/// Those of another tool.
static THEIRS: [AtomicUsize; 6] = [const { AtomicUsize::new(0) }; 6];
/// Each queue's id in ROCr and its GPU, by its address. The last events come when that is freed already.
static QUEUES: Mutex<BTreeMap<usize, (u64, Option<NodeId>)>> = Mutex::new(BTreeMap::new());

thread_local! {
    static BEGUN: [Cell<Option<Open>>; 3] = const { [const { Cell::new(None) }; 3] };
}

/// # Safety
/// No other thread is calling ROCr.
pub unsafe fn hook(table: &mut ApiTable) {
    for ((entry, ours), theirs) in table.entries(Api::Tools).iter_mut().zip(HANDLERS).zip(&THEIRS) {
        if *entry != ours as usize {
            theirs.store(std::mem::replace(entry, ours as usize), Relaxed);
        }
    }
    // SAFETY: the caller's promise, and the hook calls the function that it replaces.
    unsafe { table.install(&Hooks { queue_create: Some(queue_create), ..Hooks::default() }) };
}

creating!(queue_create, |request: Request| {
    let hooked = Hooked::current().ok_or(Status::ERROR)?;
    let handle = request.through(hooked.next.queue_create)?;
    // SAFETY: the queue is new and valid.
    let id = unsafe { (*handle).id };
    hooked
        .rocr
        .if_live(|| lock(&QUEUES).insert(handle as usize, (id, hooked.node_of(request.agent))));
    Ok::<_, Status>(handle)
});

unsafe extern "C" fn handle<const INDEX: usize>(event: *const ScratchEvent) -> Status {
    let Some(hooked) = Hooked::current() else { return Status::SUCCESS };
    hooked.rocr.if_live(|| {
        let begun = INDEX.is_multiple_of(2).then(|| {
            calls::is_recording(Domain::Scratch).then(|| Open::within(calls::innermost()))
        });
        let Some(open) =
            BEGUN.with(|all| all[INDEX / 2].replace(begun.flatten())).filter(|_| begun.is_none())
        else {
            return;
        };
        let operation = OPERATIONS[INDEX / 2];
        // SAFETY: ROCr passes an event of the kind that this place in its table is for.
        let (queue, flags, bytes) = unsafe {
            let bytes = if operation == ScratchOperation::Allocate {
                (*event.cast::<ScratchAllocated>()).bytes
            } else {
                0
            };
            ((*event).queue as usize, (*event).flags, bytes)
        };
        let (id, node) = lock(&QUEUES).get(&queue).copied().unzip();
        open.finish(What::Scratch {
            operation,
            node: node.flatten(),
            queue: id.and_then(|id| hooked.rocr.queue_number(id)),
            flags,
            bytes,
        });
    });
    // SAFETY: it is null, or the handler that was in this place.
    unsafe {
        std::mem::transmute::<usize, Option<Handler>>(THEIRS[INDEX].load(Relaxed))
            .map_or(Status::SUCCESS, |theirs| theirs(event))
    }
}
