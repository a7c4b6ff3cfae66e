//! Which ring slots may hold a dispatch whose samples are wanted.
//!
//! Sampling cannot be paused, so the samples of other dispatches are dropped as they come. That is
//! only to keep the shard small: where this cannot tell, the merge does.

use rustc_hash::FxHashMap;
use shard::{RingSlot, Timestamp};

/// A slot is written again as soon as its kernel has started, so that kernel may run until the
/// second writing.
const WANTED: u64 = u64::MAX;
const WRITTEN_OVER: u64 = u64::MAX - 1;
/// Covers the error in the GPU's time of a sample.
const MARGIN_NANOSECONDS: u64 = 10_000_000;

/// By doorbell and index, the time until which samples are wanted.
#[derive(Default)]
pub struct WantedSlots(FxHashMap<u16, Vec<u64>>);

impl WantedSlots {
    pub fn place(&mut self, slot: RingSlot, is_wanted: bool, now: impl FnOnce() -> Timestamp) {
        let ring = self.0.entry(slot.doorbell).or_default();
        ring.resize(ring.len().max(slot.index as usize + 1), 0);
        let until = &mut ring[slot.index as usize];
        *until = match *until {
            _ if is_wanted => WANTED,
            WANTED => WRITTEN_OVER,
            WRITTEN_OVER => now().0 + MARGIN_NANOSECONDS,
            earlier => earlier,
        };
    }

    /// `None` for a slot that no dispatch of the application's has had.
    pub fn wants(&self, slot: RingSlot, time: Timestamp) -> Option<bool> {
        Some(time.0 <= *self.0.get(&slot.doorbell)?.get(slot.index as usize)?)
    }
}

#[test]
fn a_kernel_keeps_its_samples_while_its_slot_holds_the_next_packet() {
    const SECOND: u64 = 1_000_000_000;
    let slot = RingSlot {
        doorbell: 2,
        index: 5,
    };
    let mut slots = WantedSlots::default();
    slots.place(slot, true, || Timestamp(SECOND));
    slots.place(slot, false, || Timestamp(2 * SECOND));
    assert_eq!(slots.wants(slot, Timestamp(9 * SECOND)), Some(true));
    slots.place(slot, false, || Timestamp(3 * SECOND));
    let wants = |seconds| slots.wants(slot, Timestamp(seconds * SECOND));
    assert_eq!([wants(3), wants(4)], [Some(true), Some(false)]);
}
