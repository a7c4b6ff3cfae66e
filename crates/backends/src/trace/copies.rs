//! Copies by the DMA engines.
//!
//! Their times are left in the completion signal, which the application may reuse at once. So each gets a
//! signal of ours, and the application's is completed when that has been read.

use rocm::hsa::{Agent, ApiTable, CopyEnd, DispatchTime, Hooks, Pitched, Signal, Status, Transfer};
use shard::{Domain, EventKind, NoticeKind};

use super::calls::{self, Open};
use super::in_flight::{InFlight, TIMES};
use super::{Hooked, batch_copies, owners};
use crate::hip::streams;
use crate::lock;
use crate::rocr::Rocr;

const HOST_TO_DEVICE: u32 = 1;
const DEVICE_TO_HOST: u32 = 2;

/// # Safety
/// No other thread is calling ROCr.
pub unsafe fn hook(table: &mut ApiTable, rocr: &Rocr) {
    // SAFETY: the caller's promise, and each hook calls the function that it replaces.
    unsafe {
        if let Err(status) = (rocr.hsa.set_copies_timed)(true).result() {
            return rocr.recorder.notice(
                NoticeKind::Loss,
                format!("copies are not traced: ROCr will not time them ({status})"),
            );
        }
        table.install(&Hooks {
            copy: Some(copy),
            copy_on_engine: Some(copy_on_engine),
            copy_rectangle: Some(copy_rectangle),
            copy_batch: Some(batch_copies::copy_batch),
            copy_time: Some(copy_time),
            set_copies_timed: Some(stay_timed),
            ..owners::hooks()
        });
    }
}

/// Each end is the agent that the application named, if that is known, and an address.
fn transfer(ends: [(Option<Agent>, u64); 2], bytes: u64) -> [Transfer; 1] {
    let [source, destination] = ends.map(|(agent, address)| CopyEnd { agent, address });
    [Transfer {
        source,
        destination,
        bytes,
    }]
}

/// Has `call` submit the transfers with a signal that it is given, and completes `theirs` once they are recorded.
pub(super) fn traced(
    transfers: &[Transfer],
    theirs: Signal,
    call: impl Fn(&Hooked, Signal) -> Status,
) -> Status {
    let Some(hooked) = Hooked::current() else {
        return Status::ERROR;
    };
    let hsa = &hooked.rocr.hsa;
    let prepare = || {
        lock(&TIMES).remove(&theirs.0);
        // ROCr does not signal the end of an empty copy.
        let is_empty = transfers.iter().all(|transfer| transfer.bytes == 0);
        if is_empty || theirs.0 == 0 || !calls::is_recording(Domain::Copy) {
            return None;
        }
        let mut ours = Signal::default();
        // SAFETY: there are no consumers to point to, and `ours` is valid for the write.
        unsafe { (hsa.signal_create)(1, 0, std::ptr::null(), 0, &mut ours) }
            .result()
            .ok()?;
        let stream = streams::current().map(streams::id);
        let row = |transfer: &Transfer| {
            let [source, destination] = owners::ends(hooked, transfer);
            EventKind::Copy {
                source,
                destination,
                bytes: transfer.bytes,
                stream,
            }
        };
        let rows = transfers.iter().map(row).collect();
        Some(InFlight {
            hooked,
            open: Open::within(calls::launching()),
            rows,
            ours,
            theirs,
        })
    };
    let Some(copy) = hooked.rocr.if_live(prepare).flatten() else {
        return call(hooked, theirs);
    };
    let status = call(hooked, copy.ours);
    if status == Status::SUCCESS {
        copy.follow()
    } else {
        hsa.destroy(copy.ours)
    }
    status
}

unsafe extern "C" fn copy(
    to: u64,
    to_agent: Agent,
    from: u64,
    from_agent: Agent,
    bytes: u64,
    waits: u32,
    waited: *const Signal,
    signal: Signal,
) -> Status {
    let transfers = transfer([(Some(from_agent), from), (Some(to_agent), to)], bytes);
    // SAFETY: the application's arguments, with a signal of the same kind.
    traced(&transfers, signal, |it, signal| unsafe {
        (it.next.copy)(to, to_agent, from, from_agent, bytes, waits, waited, signal)
    })
}

unsafe extern "C" fn copy_on_engine(
    to: u64,
    to_agent: Agent,
    from: u64,
    from_agent: Agent,
    bytes: u64,
    waits: u32,
    waited: *const Signal,
    signal: Signal,
    engine: u32,
    forces: bool,
) -> Status {
    let transfers = transfer([(Some(from_agent), from), (Some(to_agent), to)], bytes);
    // SAFETY: the application's arguments, with a signal of the same kind.
    traced(&transfers, signal, |it, signal| unsafe {
        (it.next.copy_on_engine)(
            to, to_agent, from, from_agent, bytes, waits, waited, signal, engine, forces,
        )
    })
}

unsafe extern "C" fn copy_rectangle(
    to: *const Pitched,
    to_offset: usize,
    from: *const Pitched,
    from_offset: usize,
    size: *const [u32; 3],
    gpu: Agent,
    direction: u32,
    waits: u32,
    waited: *const Signal,
    signal: Signal,
) -> Status {
    let host = Hooked::current()
        .and_then(|it| it.owners.first())
        .map(|(owner, _)| owner.handle);
    let agent = |is_host: bool| if is_host { host } else { Some(gpu) };
    // SAFETY: the pointers are null or the application's, and go on as they are with a signal of the same kind.
    unsafe {
        let base = |end: *const Pitched| end.as_ref().map_or(0, |end| end.base);
        let bytes = size.as_ref().map_or(0, |size| {
            size.iter()
                .fold(1, |bytes: u64, side| bytes.saturating_mul((*side).into()))
        });
        let ends = [
            (agent(direction == HOST_TO_DEVICE), base(from)),
            (agent(direction == DEVICE_TO_HOST), base(to)),
        ];
        traced(&transfer(ends, bytes), signal, |it, signal| {
            (it.next.copy_rectangle)(
                to,
                to_offset,
                from,
                from_offset,
                size,
                gpu,
                direction,
                waits,
                waited,
                signal,
            )
        })
    }
}

unsafe extern "C" fn copy_time(signal: Signal, time: *mut DispatchTime) -> Status {
    let Some(hooked) = Hooked::current() else {
        return Status::ERROR;
    };
    // SAFETY: the application's arguments, as they are.
    unsafe {
        match hooked
            .rocr
            .if_live(|| lock(&TIMES).get(&signal.0).copied())
            .flatten()
            .zip(time.as_mut())
        {
            Some((known, time)) => *time = known,
            None => return (hooked.next.copy_time)(signal, time),
        }
    }
    Status::SUCCESS
}

unsafe extern "C" fn stay_timed(_: bool) -> Status {
    // SAFETY: it takes a plain value.
    Hooked::current().map_or(Status::ERROR, |hooked| unsafe {
        (hooked.next.set_copies_timed)(true)
    })
}
