//! The hardware ring under an intercept queue, which must never be given more than fits.
//!
//! ROCr can keep the surplus itself, but 7.2 then fails an assertion or overruns a buffer. So the
//! launching thread waits for room, and what still does not fit is kept here and written directly.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rocm::hsa::{self, Packet};

use super::gpus::Gpu;
use super::{Rocr, origins};
use crate::device::sampler::Sampler;
use crate::{lock, threads};

/// ROCr takes a batch only if a slot is left over.
const HEADROOM: u64 = 2;
/// The GPU may be waiting for this very thread, so it is held only this long without progress.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
/// The most packets that one of the application's becomes, on either backend.
const EXPANSION: u64 = 8;
const RETRY: Duration = Duration::from_micros(100);

pub struct Ring {
    rocr: &'static Rocr,
    size: u64,
    /// If not, another tool is between us and the hardware, and the ring is that one's to guard.
    is_lowest: bool,
    gpu: Option<&'static Gpu>,
    sampler: Option<&'static Sampler>,
    /// ROCr tells it to a marker in front of the first batch.
    hardware: AtomicPtr<hsa::Queue>,
    /// ROCr calls interceptors under a lock of its own, so only a backlog makes this contended.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// At least this many slots are free.
    room: u64,
    backlog: VecDeque<Packet>,
    /// The GPU's read index when a hold last ran out.
    gave_up_at: Option<u64>,
    has_feeder: bool,
    /// The round in which counting was last enabled on it.
    enabled: u64,
}

impl State {
    fn has_room_for(&self, count: u64) -> bool {
        self.backlog.is_empty() && self.room >= count
    }
}

impl Ring {
    /// The ring of a new queue. Half of it is taken to be free, since a tool may have written to it.
    pub fn new(
        rocr: &'static Rocr,
        gpu: Option<&'static Gpu>,
        size: u32,
        is_lowest: bool,
    ) -> Arc<Self> {
        let sampler = gpu.and_then(|gpu| Sampler::of(rocr, gpu));
        let state = Mutex::new(State {
            room: u64::from(size / 2),
            ..State::default()
        });
        Arc::new(Self {
            rocr,
            size: size.into(),
            is_lowest,
            gpu,
            sampler,
            hardware: AtomicPtr::default(),
            state,
        })
    }

    /// Drops the backlog, since the queue is about to be destroyed.
    pub fn abandon(&self) {
        lock(&self.state).backlog.clear();
    }

    /// Hands `packets` to `write`, in one call, as far as they fit. The rest follow as room appears.
    pub fn send(self: &Arc<Self>, packets: &[Packet], write: impl FnOnce(&[Packet])) {
        self.sampler.inspect(|sampler| sampler.wake());
        let mut state = lock(&self.state);
        let is_unknown = self.is_lowest && self.hardware.load(Ordering::Relaxed).is_null();
        let enabling = self
            .gpu
            .and_then(|gpu| gpu.made_device()?.enabling(&mut state.enabled));
        let introduced: Vec<Packet>;
        let packets = if is_unknown || enabling.is_some() {
            let marker = is_unknown.then(|| Packet::asking_for_hardware_queue(&self.hardware));
            introduced = marker
                .into_iter()
                .chain(enabling)
                .chain(packets.iter().copied())
                .collect();
            &introduced
        } else {
            packets
        };
        if !self.is_lowest {
            return write(packets);
        }
        let count = packets.len() as u64;
        if !state.has_room_for(count) {
            self.make_room(&mut state, count.min(self.size / 2));
        }
        let fitting = if state.backlog.is_empty() {
            count.min(state.room)
        } else {
            0
        };
        let (now, later) = packets.split_at(fitting as usize);
        if !now.is_empty() {
            write(now);
        }
        state.room -= fitting;
        state.backlog.extend(later);
        if !state.backlog.is_empty() && !state.has_feeder {
            let ring = Arc::clone(self);
            state.has_feeder = threads::spawn_until_done(move || ring.feed_until_empty()).is_ok();
            while !state.has_feeder && !state.backlog.is_empty() && self.rocr.is_live() {
                thread::sleep(RETRY);
                self.feed(&mut state);
            }
        }
    }

    fn make_room(&self, state: &mut State, count: u64) {
        let (mut seen, mut since) = (self.feed(state), Instant::now());
        // ROCr's thread also does what the GPU may be waiting for, such as allocating scratch memory.
        while !origins::on_runtime_thread() && self.rocr.is_live() && !state.has_room_for(count) {
            // With more than a ring of its own packets outstanding, the application would wait unprofiled too.
            if state.gave_up_at == Some(seen) && state.backlog.len() as u64 <= EXPANSION * self.size
            {
                break;
            }
            thread::sleep(RETRY);
            match self.feed(state) {
                read if read != seen => (seen, since) = (read, Instant::now()),
                read if since.elapsed() > LONGEST_HOLD => state.gave_up_at = Some(read),
                _ => {}
            }
        }
    }

    fn feed_until_empty(&self) {
        loop {
            thread::sleep(RETRY);
            let mut state = lock(&self.state);
            state.has_feeder = !state.backlog.is_empty() && self.rocr.is_live();
            if !state.has_feeder {
                return;
            }
            self.feed(&mut state);
        }
    }

    /// Moves as much of the backlog into the ring as fits. Returns how many packets the GPU has read.
    fn feed(&self, state: &mut State) -> u64 {
        let (hsa, hardware) = (&self.rocr.hsa, self.hardware.load(Ordering::Relaxed));
        if hardware.is_null() {
            return 0;
        }
        // SAFETY: the queue lives until `abandon`, after which there is no backlog and no new batch.
        // ROCr writes to it only inside `send`, so the holder of `state` is its one producer.
        unsafe {
            let (read, written) = hsa.indexes(hardware);
            state.room = self
                .size
                .saturating_sub(HEADROOM + written.saturating_sub(read));
            let count = state.room.min(state.backlog.len() as u64);
            hsa.submit(hardware, state.backlog.drain(..count as usize));
            state.room -= count;
            read
        }
    }
}
