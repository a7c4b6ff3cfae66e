//! The scratch memory that ROCr gives to queues and takes back.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rocm::hsa::{Api, ApiTable, ScratchAllocated, ScratchEvent, Status};
use shard::{Domain, EventKind, ScratchOperation};

use crate::context::calls::{self, OpenEvent};
use crate::process::state::Part;
use crate::trace::tracer::Tracer;

type Handler = unsafe extern "C" fn(*const ScratchEvent) -> Status;

/// In the table's order, where each has a start and an end.
const OPERATIONS: [ScratchOperation; 3] = [
    ScratchOperation::Allocate,
    ScratchOperation::Free,
    ScratchOperation::Reclaim,
];
const HANDLERS: [Handler; 6] = [
    handle::<0>,
    handle::<1>,
    handle::<2>,
    handle::<3>,
    handle::<4>,
    handle::<5>,
];

/// The handlers that another tool had put there.
static THEIRS: [AtomicUsize; 6] = [const { AtomicUsize::new(0) }; 6];

thread_local! {
    /// For each operation, the event whose start this thread has seen.
    static BEGUN: [Cell<Option<OpenEvent>>; 3] = const { [const { Cell::new(None) }; 3] };
}

/// # Safety
/// No other thread is calling through `table`, which does not have these handlers yet.
pub unsafe fn hook(table: &ApiTable) {
    for ((entry, ours), theirs) in table.entries(Api::Tools).iter().zip(HANDLERS).zip(&THEIRS) {
        theirs.store(entry.swap(ours as usize, Relaxed), Relaxed);
    }
}

/// The handler at `INDEX` of ROCr's table. An even one is the start of an operation.
unsafe extern "C" fn handle<const INDEX: usize>(event: *const ScratchEvent) -> Status {
    let Some(tracer) = Tracer::current() else {
        return Status::SUCCESS;
    };
    tracer.rocr.if_live(|| {
        let begun = INDEX.is_multiple_of(2).then(|| {
            calls::is_recording(Domain::Scratch).then(|| OpenEvent::within(calls::innermost()))
        });
        let Some(open) = BEGUN
            .with(|all| all[INDEX / 2].replace(begun.flatten()))
            .filter(|_| begun.is_none())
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
            ((*event).queue, (*event).flags, bytes)
        };
        let known = tracer.rocr.known_queues.get(queue);
        open.finish(EventKind::Scratch {
            operation,
            node: known.and_then(|known| known.node),
            queue: known.and_then(|known| known.number),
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

#[test]
fn the_handlers_are_in_the_order_of_rocr_s_table() {
    let expected = OPERATIONS.into_iter().flat_map(|operation| {
        let name = match operation {
            ScratchOperation::Allocate => "alloc",
            ScratchOperation::Free => "free",
            ScratchOperation::Reclaim => "async_reclaim",
        };
        ["start", "end"].map(|phase| format!("hsa_amd_tool_scratch_event_{name}_{phase}"))
    });
    assert_eq!(Api::Tools.names(), Vec::from_iter(expected));
}
