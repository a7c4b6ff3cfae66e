//! The hardware ring under an intercept queue, which must never be given more than fits.
//!
//! ROCr can keep the surplus itself, but 7.2 then fails an assertion or overruns a buffer. So the
//! launching thread waits for room, and what still does not fit is kept here and written directly.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rocm::hsa::{self, Functions, Packet};

/// ROCr takes a batch only if a slot is left over.
const HEADROOM: u64 = 2;
/// The GPU may be waiting for this very thread, so it is held only this long without progress.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
pub const RETRY: Duration = Duration::from_micros(100);

pub struct Ring {
    size: u64,
    /// ROCr tells it to a marker in front of the first batch.
    hardware: Arc<AtomicPtr<hsa::Queue>>,
    /// At least this many slots are free.
    room: u64,
    backlog: VecDeque<Packet>,
    /// The GPU's read index when a hold last ran out.
    gave_up_at: Option<u64>,
}

impl Ring {
    pub fn new(size: u64) -> Self {
        let room = size.saturating_sub(HEADROOM);
        Self { size, hardware: Arc::default(), room, backlog: VecDeque::new(), gave_up_at: None }
    }

    /// The packet that must come first in the first batch.
    pub fn introduction(&self) -> Option<Packet> {
        self.hardware
            .load(Ordering::Relaxed)
            .is_null()
            .then(|| Packet::asking_for_hardware_queue(&self.hardware))
    }

    pub fn backlog(&self) -> u64 {
        self.backlog.len() as u64
    }

    /// Drops the backlog, since the queue is about to be destroyed.
    pub fn abandon(&mut self) {
        self.backlog.clear();
    }

    /// Hands `packets` to `write`, in one call, as far as they fit. The rest join the backlog.
    pub fn send(
        &mut self,
        hsa: &Functions,
        packets: &[Packet],
        may_hold: bool,
        write: impl FnOnce(&[Packet]),
    ) {
        let count = packets.len() as u64;
        if !self.has_room_for(count) {
            self.make_room(hsa, count.min(self.size / 2), may_hold);
        }
        let fitting = if self.backlog.is_empty() { count.min(self.room) } else { 0 };
        let (now, later) = packets.split_at(fitting as usize);
        if !now.is_empty() {
            write(now);
        }
        self.room -= fitting;
        self.backlog.extend(later);
    }

    fn has_room_for(&self, count: u64) -> bool {
        self.backlog.is_empty() && self.room >= count
    }

    fn make_room(&mut self, hsa: &Functions, count: u64, may_hold: bool) {
        let (mut seen, mut since) = (self.feed(hsa), Instant::now());
        while may_hold && !self.has_room_for(count) && self.gave_up_at != Some(seen) {
            thread::sleep(RETRY);
            match self.feed(hsa) {
                read if read != seen => (seen, since) = (read, Instant::now()),
                read if since.elapsed() > LONGEST_HOLD => self.gave_up_at = Some(read),
                _ => {}
            }
        }
    }

    /// Moves as much of the backlog into the ring as fits. Returns how many packets the GPU has read.
    pub fn feed(&mut self, hsa: &Functions) -> u64 {
        let hardware = self.hardware.load(Ordering::Relaxed);
        if hardware.is_null() {
            return 0;
        }
        // SAFETY: the queue lives until `abandon`, after which there is no backlog and no new batch.
        // ROCr writes to it only inside `send`, so we are its one producer.
        unsafe {
            let (read, written) = hsa.indexes(hardware);
            self.room = self.size.saturating_sub(HEADROOM + written.saturating_sub(read));
            let count = self.room.min(self.backlog());
            hsa.submit(hardware, self.backlog.drain(..count as usize));
            self.room -= count;
            read
        }
    }
}
