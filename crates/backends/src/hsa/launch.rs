//! The launching thread's side of a queue: rewriting each batch of packets.
//!
//! Once its caches are warm, a dispatch costs no allocation, system call or shared lock here.

use std::ffi::c_void;
use std::thread;

use rocm::hsa::{Dispatch, Packet, PacketKind, PacketWriter, Signal};
use rtrb::{Consumer, Producer};
use shard::{DispatchId, Lane, NoticeKind, Queued, Record, StreamId};

use super::kernels::Known;
use super::queue::{Admission, PENDING, Queue, Slot};
use crate::contained;
use crate::rocr::cache::Cache;
use crate::rocr::{origins, ring, streams};

pub struct Launcher {
    lane: Lane,
    slots: Producer<Slot>,
    free_signals: Consumer<Signal>,
    /// The batch as it goes to the hardware.
    packets: Vec<Packet>,
    unknown_packets: u64,
    kernels: Cache<u64, Known>,
    streams: Cache<u64, StreamId>,
}

/// ROCr's callback for each batch that the application submits.
pub unsafe extern "C" fn intercept(
    packets: *const Packet,
    count: u64,
    first_index: u64,
    data: *mut c_void,
    writer: PacketWriter,
) {
    // SAFETY: ROCr passes `count` packets, and the queue that was registered with this function.
    let (batch, queue) =
        unsafe { (std::slice::from_raw_parts(packets, count as usize), &*data.cast::<Queue>()) };
    // SAFETY: no path below calls it twice; a second call would abort ROCr.
    let write = |packets: &[Packet]| unsafe { writer(packets.as_ptr(), packets.len() as u64) };
    if !queue.session.is_live() {
        return write(batch);
    }
    let mut state = crate::lock(&queue.launcher);
    let Some(launcher) = state.as_mut() else { return write(batch) };
    if contained(|| launcher.prepare(queue, batch, first_index)).is_none() {
        *state = None;
        return write(batch);
    }
    queue.ring.send(&launcher.packets, write);
    queue.session.collector.wake();
}

impl Launcher {
    pub fn new(lane: Lane, slots: Producer<Slot>, free_signals: Consumer<Signal>) -> Self {
        let (packets, kernels, streams) =
            (Vec::with_capacity(64), Cache::default(), Cache::default());
        Self { lane, slots, free_signals, packets, unknown_packets: 0, kernels, streams }
    }

    /// Whether the collector is done with every dispatch.
    pub fn is_settled(&self) -> bool {
        self.slots.slots() == self.slots.buffer().capacity()
    }

    /// Gives back what a destroyed queue held.
    pub fn dismantle(mut self, queue: &Queue) {
        queue.session.recorder.return_lane(self.lane);
        while let Ok(signal) = self.free_signals.pop() {
            queue.session.hsa.destroy(signal);
        }
    }

    /// Rewrites a batch into `packets`.
    fn prepare(&mut self, queue: &Queue, batch: &[Packet], first_index: u64) {
        // With more than a ring of its own packets outstanding, the application would wait unprofiled too.
        let dispatches = || {
            batch.iter().filter(|packet| matches!(packet.kind(), PacketKind::Dispatch(_))).count()
        };
        while self.slots.slots() < batch.len()
            && self.slots.slots() < dispatches()
            && !origins::on_runtime_thread()
            && queue.session.is_live()
        {
            thread::sleep(ring::RETRY);
        }
        self.packets.clear();
        let launch = queue.session.recorder.launch;
        let is_recording = launch.records_dispatches();
        for (index, packet) in (first_index..).zip(batch) {
            match packet.kind() {
                PacketKind::Dispatch(dispatch)
                    if is_recording || launch.is_guest || !queue.counting.is_empty() =>
                {
                    self.add_dispatch(queue, packet, &dispatch, index, is_recording);
                    continue;
                }
                PacketKind::Dispatch(_) | PacketKind::Other => packet
                    .completion()
                    .into_iter()
                    .for_each(|signal| queue.session.app_signals.forget(signal)),
                PacketKind::Marker => {}
                PacketKind::Unknown(format) => self.count_unknown(queue, format),
            }
            self.packets.push(*packet);
        }
    }

    /// Notes a dispatch, and returns its id and the group of events to count it with.
    fn note(
        &mut self,
        queue: &Queue,
        dispatch: &Dispatch,
        kernel: Known,
        index: u64,
    ) -> (DispatchId, Option<usize>) {
        let (recorder, origin) = (queue.session.recorder, queue.origins.of(index));
        let id = recorder.next_dispatch();
        self.lane.append(&Record::Queued(Queued {
            dispatch: id,
            kernel: kernel.id,
            node: queue.gpu.node_id(),
            queue: queue.id,
            stream: origin.stream.map(|handle| {
                self.streams.get(&streams::GENERATION, handle, || streams::id(handle))
            }),
            thread: origin.thread,
            grid: dispatch.grid,
            workgroup: dispatch.workgroup,
            lds_bytes: dispatch.lds_bytes,
            scratch_bytes: dispatch.scratch_bytes,
            correlation: origin.correlation(recorder.request),
            label: origin.ranges.label(),
        }));
        (
            id,
            recorder.selector.choose(
                kernel.tally,
                id,
                origin.ranges.is_selected(),
                queue.counting.len(),
            ),
        )
    }

    fn add_dispatch(
        &mut self,
        queue: &Queue,
        packet: &Packet,
        dispatch: &Dispatch,
        index: u64,
        is_recording: bool,
    ) {
        let session = queue.session;
        let (node, address) = (queue.gpu.node_id(), dispatch.kernel_object);
        let kernel = self.kernels.get(&session.kernels.generation, address, || {
            session.kernels.identify(session, node, address)
        });
        let (id, group) = is_recording.then(|| self.note(queue, dispatch, kernel, index)).unzip();

        let Some(signal) = self.take_signal(queue) else {
            session.recorder.notice(
                NoticeKind::Loss,
                "some dispatches ran untimed, for want of a signal".to_owned(),
            );
            return self.packets.push(*packet);
        };
        let ours = packet.with_completion(signal);
        let admission = match group.flatten() {
            Some(group) => Admission::Alone(&queue.counting[group]),
            None if kernel.tally.spins => Admission::Free,
            None if session.recorder.launch.is_guest => {
                match queue.gpu.meters.admit(queue.origins.of(index).thread) {
                    Some(own) => own.map_or(Admission::Shared, Admission::Alone),
                    None => Admission::Ungated,
                }
            }
            None if queue.counting.is_empty() => Admission::Free,
            None => Admission::Shared,
        };
        // The queue reports that it is ready, then waits until the collector sets `signal` to 0.
        let gate = [Packet::after_all(queue.steps), Packet::waiting_for(signal)]
            .map(Packet::with_system_fences);
        match admission {
            Admission::Free | Admission::Ungated => self.packets.push(ours),
            Admission::Shared => self.packets.extend(gate.into_iter().chain([ours])),
            Admission::Alone(counting) => self.packets.extend(gate.into_iter().chain([
                counting.pass.packets.start,
                ours.with_barrier_bit(),
                counting.pass.packets.read.with_barrier_bit(),
                counting.pass.packets.stop.with_barrier_bit().with_completion(queue.steps),
            ])),
        }
        let theirs = packet.completion();
        if let Some(theirs) = theirs {
            session.app_signals.displaced(theirs, signal);
        }
        // `take_signal` saw that there is room.
        let _ =
            self.slots.push(Slot { id, kernel: kernel.id, signal, app_signal: theirs, admission });
        self.packets.extend(theirs.map(Packet::after_all));
    }

    fn count_unknown(&mut self, queue: &Queue, format: u8) {
        self.unknown_packets += 1;
        // The notice is repeated at each power of ten, since a killed process could not give a total.
        if self.unknown_packets == 10u64.pow(self.unknown_packets.ilog10()) {
            let text = format!(
                "kernels may be missing: queue {} passed on at least {} vendor packets that are not understood (format {format})",
                queue.id.0, self.unknown_packets
            );
            queue.session.recorder.notice(NoticeKind::Loss, text);
        }
    }

    /// A signal for a new slot: from the pool, or made now if the collector has fallen behind.
    fn take_signal(&mut self, queue: &Queue) -> Option<Signal> {
        if self.slots.is_full() {
            return None;
        }
        self.free_signals.pop().or_else(|_| queue.session.hsa.create_polled_signal(PENDING)).ok()
    }
}
