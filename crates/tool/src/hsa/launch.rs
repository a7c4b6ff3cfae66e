//! The launching thread's side of a queue: rewriting each batch of packets.
//!
//! Once its caches are warm, a dispatch costs no allocation, system call or shared lock here.

use std::ffi::c_void;
use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rocm::hsa::{Dispatch, Packet, PacketKind, PacketWriter, Signal};
use rtrb::{Consumer, Producer};
use rustc_hash::FxHashMap;
use shard::{Lane, NoticeKind, Queued, Record, StreamId};

use super::kernels::Known;
use super::origins;
use super::queue::{InFlight, PENDING, Queue, Slot};
use super::streams;
use crate::contained;

/// Ring slots left free: the hardware's read index may lag, and ROCr needs one for itself.
const HEADROOM: u64 = 4;
/// The GPU may be waiting for this very thread, so it is held only this long without progress.
const LONGEST_HOLD: Duration = Duration::from_secs(10);

pub struct Launcher {
    lane: Lane,
    slots: Producer<Slot>,
    free_signals: Consumer<Signal>,
    /// The batch as it goes to the hardware.
    packets: Vec<Packet>,
    /// Packets handed on before this batch.
    written: u64,
    last_slot_position: u64,
    /// Where the GPU stood when a hold last ran out.
    gave_up_at: Option<u64>,
    unknown_packets: u64,
    kernels: Cache<u64, Known>,
    streams: Cache<u64, StreamId>,
}

/// A private copy of part of a shared table, emptied when that table's generation changes.
struct Cache<K, V> {
    entries: FxHashMap<K, V>,
    generation: u64,
}

impl<K: Hash + Eq, V: Copy> Cache<K, V> {
    fn new() -> Self {
        Self { entries: FxHashMap::default(), generation: 0 }
    }

    fn get(&mut self, generation: &AtomicU64, key: K, look_up: impl FnOnce() -> V) -> V {
        let now = generation.load(Ordering::Acquire);
        if std::mem::replace(&mut self.generation, now) != now {
            self.entries.clear();
        }
        *self.entries.entry(key).or_insert_with(look_up)
    }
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
    // SAFETY: every path below calls it exactly once; a second call would abort ROCr.
    let write = |packets: &[Packet]| unsafe { writer(packets.as_ptr(), packets.len() as u64) };
    if !queue.session.is_live() {
        return write(batch);
    }
    let mut state = crate::lock(&queue.launcher);
    let Some(launcher) = state.as_mut() else { return write(batch) };
    if contained(|| launcher.prepare(queue, batch, first_index)).is_some() {
        write(&launcher.packets);
        queue.session.collector.wake();
    } else {
        *state = None;
        write(batch);
    }
}

impl Launcher {
    pub fn new(lane: Lane, slots: Producer<Slot>, free_signals: Consumer<Signal>) -> Self {
        Self {
            lane,
            slots,
            free_signals,
            packets: Vec::with_capacity(64),
            written: 0,
            last_slot_position: 0,
            gave_up_at: None,
            unknown_packets: 0,
            kernels: Cache::new(),
            streams: Cache::new(),
        }
    }

    pub fn last_slot_position(&self) -> u64 {
        self.last_slot_position
    }

    /// Gives back what a destroyed queue held.
    pub fn dismantle(mut self, queue: &Queue) {
        queue.session.recorder.return_lane(self.lane);
        while let Ok(signal) = self.free_signals.pop() {
            queue.session.hsa.destroy(signal);
        }
    }

    /// Rewrites a batch into `packets`, and returns when the hardware ring has room for it.
    fn prepare(&mut self, queue: &Queue, batch: &[Packet], first_index: u64) {
        self.written += self.packets.len() as u64;
        self.packets.clear();
        let last_sent = self.last_slot_position;
        for (index, packet) in (first_index..).zip(batch) {
            match packet.kind() {
                PacketKind::Dispatch(dispatch) => {
                    self.add_dispatch(queue, packet, &dispatch, index);
                    continue;
                }
                PacketKind::Other => packet
                    .completion()
                    .into_iter()
                    .for_each(|signal| queue.session.app_signals.forget(signal)),
                PacketKind::Marker => {}
                PacketKind::Unknown(format) => self.count_unknown(queue, format),
            }
            self.packets.push(*packet);
        }
        // Without dispatches nothing would tell how far the GPU has read.
        if self.position() - self.last_slot_position > queue.size / 4
            && let Some(signal) = self.take_signal(queue)
        {
            self.packets.push(Packet::marker(signal));
            self.track(signal, None);
        }
        self.wait_for_room(queue, last_sent);
    }

    fn add_dispatch(&mut self, queue: &Queue, packet: &Packet, dispatch: &Dispatch, index: u64) {
        let session = queue.session;
        let (node, address) = (queue.gpu.node_id(), dispatch.kernel_object);
        let kernel = self.kernels.get(&session.kernels.generation, address, || {
            session.kernels.identify(session, node, address)
        });
        let origin = queue.origins.of(index);
        let id = session.recorder.next_dispatch();
        self.lane.append(&Record::Queued(Queued {
            dispatch: id,
            kernel: kernel.id,
            node,
            queue: queue.id,
            stream: origin.stream.map(|handle| {
                self.streams.get(&streams::GENERATION, handle, || streams::id(handle))
            }),
            thread: origin.thread,
            grid: dispatch.grid,
            workgroup: dispatch.workgroup,
            lds_bytes: dispatch.lds_bytes,
            scratch_bytes: dispatch.scratch_bytes,
        }));

        let Some(signal) = self.take_signal(queue) else {
            session.recorder.notice(
                NoticeKind::Loss,
                "some dispatches ran untimed, for want of a signal".to_owned(),
            );
            return self.packets.push(*packet);
        };
        let ours = packet.with_completion(signal);
        let counting = queue.counting.filter(|_| !kernel.spins);
        if let Some(counting) = counting {
            // The queue reports that it is ready, then waits until the collector sets `signal` to 0.
            let counters = &counting.pass.packets;
            self.packets.extend([
                Packet::after_all(queue.steps).with_system_fences(),
                Packet::waiting_for(signal).with_system_fences(),
                counters.start,
                ours.with_barrier_bit(),
                counters.read.with_barrier_bit(),
                counters.stop.with_barrier_bit().with_completion(queue.steps),
            ]);
        } else {
            self.packets.push(ours);
        }
        let theirs = packet.completion();
        if let Some(theirs) = theirs {
            session.app_signals.displaced(theirs, signal);
        }
        let app_signal = theirs.unwrap_or_default();
        self.track(
            signal,
            Some(InFlight { id, kernel: kernel.id, app_signal, counted: counting.is_some() }),
        );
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

    fn position(&self) -> u64 {
        self.written + self.packets.len() as u64
    }

    /// A signal for a new slot: from the pool, or made now if the collector has fallen behind.
    fn take_signal(&mut self, queue: &Queue) -> Option<Signal> {
        if self.slots.is_full() {
            return None;
        }
        self.free_signals.pop().or_else(|_| queue.session.hsa.create_polled_signal(PENDING)).ok()
    }

    fn track(&mut self, signal: Signal, dispatch: Option<InFlight>) {
        self.last_slot_position = self.position();
        // `take_signal` saw that there is room.
        let _ = self.slots.push(Slot { signal, position: self.last_slot_position, dispatch });
    }

    /// Holds this thread until the batch fits. ROCr can keep a backlog itself, but crashes on a long one.
    fn wait_for_room(&mut self, queue: &Queue, last_sent: u64) {
        // A batch larger than the ring goes once the ring is as empty as it will get.
        let needed = (self.position() + HEADROOM).saturating_sub(queue.size).min(last_sent);
        let retired = || queue.retired.load(Ordering::Acquire);
        let mut seen = retired();
        if seen >= needed || self.gave_up_at == Some(seen) || origins::on_runtime_thread() {
            return;
        }
        let mut since = Instant::now();
        while seen < needed && queue.session.is_live() {
            if since.elapsed() > LONGEST_HOLD {
                self.gave_up_at = Some(seen);
                return;
            }
            thread::sleep(Duration::from_micros(100));
            if retired() != seen {
                (seen, since) = (retired(), Instant::now());
            }
        }
    }
}
