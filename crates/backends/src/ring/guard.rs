//! Sending packets to a ring: holding the sender, and feeding the backlog in as room appears.

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rocm::hsa::{self, Packet};

use crate::device::sampler::Sampler;
use crate::device::users::CounterUsers;
use crate::process::panics::lock;
use crate::process::threads;
use crate::ring::room::Room;
use crate::runtime::rocr::Rocr;

/// The GPU may be waiting for this very thread, so the thread is held only this long without
/// progress.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
/// The most packets that one of the application's becomes, on either backend.
const EXPANSION: u64 = 8;
const RETRY: Duration = Duration::from_micros(100);

/// The last step of every packet on its way to one hardware queue.
pub struct RingGuard {
    rocr: &'static Rocr,
    size: u64,
    /// If not, another tool is between us and the hardware, and that tool must guard the ring.
    is_lowest: bool,
    counter_users: Option<&'static CounterUsers>,
    sampler: Option<&'static Sampler>,
    /// Null until ROCr tells it to a marker in front of the first batch.
    hardware: AtomicPtr<hsa::Queue>,
    /// ROCr calls interceptors under a lock of its own, so only a backlog makes this contended.
    state: Mutex<State>,
}

struct State {
    room: Room,
    /// The GPU's read index when a hold last ran out.
    gave_up_at: Option<u64>,
    has_feeder: bool,
    /// The round in which counting the whole GPU was last enabled on this queue.
    enabled_in_round: u64,
}

impl RingGuard {
    /// For a new queue of `size` packets.
    pub fn new(
        rocr: &'static Rocr,
        counter_users: Option<&'static CounterUsers>,
        size: u32,
        is_lowest: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            rocr,
            size: size.into(),
            is_lowest,
            counter_users,
            sampler: counter_users.and_then(CounterUsers::sampler),
            hardware: AtomicPtr::default(),
            state: Mutex::new(State {
                room: Room::new(size.into()),
                gave_up_at: None,
                has_feeder: false,
                enabled_in_round: 0,
            }),
        })
    }

    /// Drops the backlog, since the queue is about to be destroyed.
    pub fn abandon(&self) {
        lock(&self.state).room.drop_backlog();
    }

    /// Hands `packets` to `write`, in one call, as far as they fit. The rest follow as room
    /// appears.
    ///
    /// # Safety
    /// This is called by the interceptor of the guard's queue, whose writer `write` calls. The
    /// guard lives as long as that queue, and is [abandoned](Self::abandon) before the queue is
    /// destroyed.
    pub unsafe fn send(self: &Arc<Self>, packets: &[Packet], write: impl FnOnce(&[Packet])) {
        self.sampler.inspect(|sampler| sampler.wake());
        let mut state = lock(&self.state);
        let is_unknown = self.is_lowest && self.hardware.load(Ordering::Relaxed).is_null();
        let enabling = self.counter_users.and_then(|users| {
            users
                .whole_gpu_if_made()?
                .enabling_packet(&mut state.enabled_in_round)
        });
        let introduced: Vec<Packet>;
        let packets = if is_unknown || enabling.is_some() {
            // SAFETY: the caller's promise, so this guard outlives the marker.
            let marker =
                is_unknown.then(|| unsafe { Packet::asking_for_hardware_queue(&self.hardware) });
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
        if !state.room.fits(count) {
            self.make_room(&mut state, count.min(self.size / 2));
        }
        let now = state.room.admit(packets);
        if !now.is_empty() {
            write(now);
        }
        if state.room.backlog() > 0 && !state.has_feeder {
            let ring = Arc::clone(self);
            state.has_feeder = threads::spawn_until_done(move || ring.feed_until_empty()).is_ok();
            // Without a thread to feed the ring, the sender must.
            while !state.has_feeder && state.room.backlog() > 0 && self.rocr.is_live() {
                thread::sleep(RETRY);
                self.feed(&mut state);
            }
        }
    }

    /// Holds the sender until `count` packets fit, as long as the GPU makes progress.
    fn make_room(&self, state: &mut State, count: u64) {
        let mut seen = self.feed(state);
        let mut since = Instant::now();
        // ROCr's thread also does what the GPU may be waiting for, such as allocating scratch
        // memory.
        while !threads::on_runtime_thread() && self.rocr.is_live() && !state.room.fits(count) {
            // With more than a ring of its own packets outstanding, the application would wait
            // unprofiled too.
            if state.gave_up_at == Some(seen) && state.room.backlog() <= EXPANSION * self.size {
                break;
            }
            thread::sleep(RETRY);
            match self.feed(state) {
                read if read != seen => {
                    seen = read;
                    since = Instant::now();
                }
                read if since.elapsed() > LONGEST_HOLD => state.gave_up_at = Some(read),
                _ => {}
            }
        }
    }

    fn feed_until_empty(&self) {
        loop {
            thread::sleep(RETRY);
            let mut state = lock(&self.state);
            state.has_feeder = state.room.backlog() > 0 && self.rocr.is_live();
            if !state.has_feeder {
                return;
            }
            self.feed(&mut state);
        }
    }

    /// Moves as much of the backlog into the ring as fits. Returns how many packets the GPU has
    /// read.
    fn feed(&self, state: &mut State) -> u64 {
        let hsa = &self.rocr.hsa;
        let hardware = self.hardware.load(Ordering::Relaxed);
        if hardware.is_null() {
            return 0;
        }
        // SAFETY: the queue lives until `abandon`, after which there is no backlog and no new
        // batch. ROCr writes to it only inside `send`, so the holder of `state` is its one
        // producer.
        unsafe {
            let (read, written) = hsa.indexes(hardware);
            hsa.submit(hardware, state.room.refresh(read, written));
            read
        }
    }
}
