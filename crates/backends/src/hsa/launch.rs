//! The launching thread's side of a queue: rewriting each batch of packets.
//!
//! Once its caches are warm, a dispatch costs no allocation, system call or shared lock here.

use std::ffi::c_void;
use std::thread;
use std::time::Duration;

use rocm::hsa::{Dispatch, Packet, PacketKind, PacketWriter, Signal};
use rtrb::{Consumer, Producer};
use shard::{DispatchId, Lane, NoticeKind, Queued, Record, StreamId, Timestamp};

use super::kernels::Known;
use super::queue::{Admission, PENDING, Queue, Slot};
use crate::counts::Counted;
use crate::hip::streams;
use crate::launch::Fate;
use crate::rocr::cache::Cache;
use crate::rocr::opaque;
use crate::{clock, contained};

const NAP: Duration = Duration::from_micros(100);
/// About 10 s. They are counted and not timed, since the process may be suspended meanwhile.
const MOST_NAPS: u32 = 60_000;

pub struct Launcher {
    lane: Lane,
    slots: Producer<Slot>,
    free_signals: Consumer<Signal>,
    /// The batch as it goes to the hardware.
    packets: Vec<Packet>,
    slots_given: u64,
    /// Set once the wait for the collector has run out, until it has taken slots again.
    has_given_up: bool,
    has_warned_of_spinning: bool,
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
    let (batch, queue) = unsafe {
        (
            std::slice::from_raw_parts(packets, count as usize),
            &*data.cast::<Queue>(),
        )
    };
    // SAFETY: no path below calls it twice; a second call would abort ROCr.
    let write = |packets: &[Packet]| unsafe { writer(packets.as_ptr(), packets.len() as u64) };
    if !queue.session.is_live() {
        return write(batch);
    }
    let mut state = crate::lock(&queue.launcher);
    let Some(launcher) = state
        .as_mut()
        .filter(|_| !queue.session.collector.has_failed())
    else {
        return queue.ring.send(batch, write);
    };
    if contained(|| launcher.prepare(queue, batch, first_index)).is_none() {
        *state = None;
        // Its slots stand for packets that the GPU never gets, so the collector could not go on.
        queue.session.collector.fail();
        return queue.ring.send(batch, write);
    }
    queue.ring.send(&launcher.packets, write);
    queue.session.collector.wake();
}

impl Launcher {
    pub fn new(lane: Lane, slots: Producer<Slot>, free_signals: Consumer<Signal>) -> Self {
        let (packets, kernels, streams) =
            (Vec::with_capacity(64), Cache::default(), Cache::default());
        Self {
            lane,
            slots,
            free_signals,
            packets,
            slots_given: 0,
            has_given_up: false,
            has_warned_of_spinning: false,
            kernels,
            streams,
        }
    }

    pub fn slots_given(&self) -> u64 {
        self.slots_given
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
        self.packets.clear();
        let recorder = queue.session.recorder;
        let fate = recorder.launch.fate();
        let is_recording = matches!(fate, Fate::Recorded);
        let is_following = is_recording || recorder.launch.is_guest || !queue.counting.is_empty();
        let recorded_at = is_recording.then(clock::now);
        let mut has_opaque_packets = false;
        for (index, packet) in (first_index..).zip(batch) {
            let kind = packet.kind();
            has_opaque_packets |= matches!(kind, PacketKind::Pm4 | PacketKind::Unknown(_));
            if let (Fate::Skipped(pause), PacketKind::Dispatch(dispatch)) = (fate, &kind) {
                self.kernel(queue, dispatch)
                    .skips
                    .inspect(|skips| skips.add(recorder, pause));
            }
            match kind {
                PacketKind::Dispatch(dispatch) if is_following => {
                    self.add_dispatch(queue, packet, &dispatch, index, recorded_at);
                    continue;
                }
                PacketKind::Dispatch(_) | PacketKind::Pm4 | PacketKind::Other => packet
                    .completion()
                    .into_iter()
                    .for_each(|signal| queue.session.app_signals.forget(signal)),
                PacketKind::Marker | PacketKind::Unknown(_) => {}
            }
            self.packets.push(*packet);
        }
        if has_opaque_packets && is_recording {
            // SAFETY: this runs inside the queue's interceptor, with its arguments.
            unsafe { opaque::count(recorder, queue.handle as *const _, batch, first_index) };
        }
    }

    fn kernel(&mut self, queue: &Queue, dispatch: &Dispatch) -> Known {
        let (session, address) = (queue.session, dispatch.kernel_object);
        self.kernels.get(&session.kernels.generation, address, || {
            session
                .kernels
                .identify(session, queue.gpu.node_id(), address)
        })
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
        let queued = Queued {
            dispatch: id,
            kernel: kernel.id,
            node: queue.gpu.node_id(),
            queue: queue.id,
            stream: origin.stream.map(|handle| {
                self.streams
                    .get(&streams::GENERATION, handle, || streams::id(handle))
            }),
            thread: origin.thread,
            grid: dispatch.grid,
            workgroup: dispatch.workgroup,
            lds_bytes: dispatch.lds_bytes,
            scratch_bytes: dispatch.scratch_bytes,
            correlation: origin.correlation(recorder.request),
            label: origin.ranges.label(),
        };
        kernel
            .skips
            .inspect(|skips| skips.record(id, &mut self.lane));
        self.lane.append(&Record::Queued(queued));
        let (is_in_range, groups) = (origin.ranges.is_selected(), queue.counting.len());
        (
            id,
            recorder
                .selector
                .choose(kernel.tally, &queued, is_in_range, groups),
        )
    }

    /// `recorded_at` is the time of the launch, if the dispatch is to be recorded.
    fn add_dispatch(
        &mut self,
        queue: &Queue,
        packet: &Packet,
        dispatch: &Dispatch,
        index: u64,
        recorded_at: Option<Timestamp>,
    ) {
        let (session, kernel) = (queue.session, self.kernel(queue, dispatch));
        let (id, group) = recorded_at
            .map(|_| self.note(queue, dispatch, kernel, index))
            .unzip();

        let Some(signal) = self.take_signal(queue) else {
            session
                .recorder
                .counts
                .add(session.recorder, Counted::UntimedDispatch);
            return self.packets.push(*packet);
        };
        let ours = packet.with_completion(signal);
        let admission = match group.flatten() {
            Some(group) => Admission::Alone(&queue.counting[group]),
            None if kernel.tally.spins => {
                self.warn_of_spinning(queue);
                Admission::Free
            }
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
            Admission::Alone(counting) => self.packets.extend(
                gate.into_iter().chain([
                    counting.pass.packets.start,
                    ours.with_barrier_bit(),
                    counting.pass.packets.read.with_barrier_bit(),
                    counting
                        .pass
                        .packets
                        .stop
                        .with_barrier_bit()
                        .with_completion(queue.steps),
                ]),
            ),
        }
        let theirs = packet.completion();
        if let Some(theirs) = theirs {
            session.app_signals.displaced(theirs, signal);
        }
        let may_overtake =
            !packet.has_barrier_bit() && matches!(admission, Admission::Free | Admission::Ungated);
        let launched = recorded_at.unwrap_or_default();
        let slot = Slot {
            id,
            kernel: kernel.id,
            signal,
            app_signal: theirs,
            admission,
            launched,
            may_overtake,
        };
        // `take_signal` saw that there is room.
        let _ = self.slots.push(slot);
        self.slots_given += 1;
        // The application's signal must not wait for a kernel that this one overtakes.
        self.packets
            .extend(theirs.map(|theirs| match slot.is_awaited() {
                true => Packet::after(signal, theirs),
                false => Packet::after_all(theirs),
            }));
    }

    /// A kernel that passes no gate is counted along with whichever another queue is running.
    fn warn_of_spinning(&mut self, queue: &Queue) {
        if !queue.counting.is_empty() && !std::mem::replace(&mut self.has_warned_of_spinning, true)
        {
            let text = "the program uses HIP's stream wait or write operations. Their kernels cannot be made to wait their \
                        turn, so the counters of a kernel that runs meanwhile on another stream include their one wave";
            queue
                .session
                .recorder
                .notice(NoticeKind::Warning, text.to_owned());
        }
    }

    /// A signal for a new slot: from the pool, or made now if the collector has fallen behind.
    fn take_signal(&mut self, queue: &Queue) -> Option<Signal> {
        self.has_given_up =
            self.slots.is_full() && (self.has_given_up || !self.wait_for_room(queue));
        if self.has_given_up {
            return None;
        }
        self.free_signals
            .pop()
            .or_else(|_| queue.session.hsa.create_polled_signal(PENDING))
            .ok()
    }

    /// The collector takes slots whatever the GPU does, so this waits for nothing but that thread's next round.
    #[cold]
    fn wait_for_room(&self, queue: &Queue) -> bool {
        queue.session.collector.wake();
        (0..MOST_NAPS)
            .take_while(|_| queue.session.is_live())
            .any(|_| {
                thread::sleep(NAP);
                !self.slots.is_full()
            })
    }
}
