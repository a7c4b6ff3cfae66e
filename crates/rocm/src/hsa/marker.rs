//! Intercept markers: packets that call back when they reach the hardware queue under an intercept
//! queue.

use std::sync::atomic::{AtomicPtr, Ordering};

use crate::declare::constants;
use crate::hsa::packet::{Packet, PacketKind};
use crate::hsa::queue::Queue;

constants! {
    const CALLBACK: usize = 8 => Hsa("offsetof(amd_aql_intercept_marker_t, callback)");
    const DATA: usize = 16 => Hsa("offsetof(amd_aql_intercept_marker_t, user_data)");
}

/// Is given the marker, the hardware queue, and the index there of the packet that follows.
type Callback = unsafe extern "C" fn(*const Packet, *mut Queue, u64);

/// Is told where a packet goes in a hardware ring, before the GPU can see it. It must not unwind.
pub trait RingListener: Sync {
    /// # Safety
    /// `queue` is a live hardware queue.
    unsafe fn placed(&self, note: [u64; 2], queue: *mut Queue, index: u64);
}

impl Packet {
    /// A marker that tells `listener` the place of the packet after it, with `note`.
    pub fn announcing<L: RingListener>(listener: &'static L, note: [u64; 2]) -> Self {
        unsafe extern "C" fn tell<L: RingListener>(
            marker: *const Packet,
            queue: *mut Queue,
            index: u64,
        ) {
            // SAFETY: the marker is the one made below, and its caller gives a hardware queue.
            unsafe {
                let [listener, note @ ..] =
                    [0, 8, 16].map(|offset| (*marker).u64_at(DATA + offset));
                (*(listener as *const L)).placed(note, queue, index);
            }
        }
        let mut packet = Self::empty_marker();
        packet.set_u64(CALLBACK, tell::<L> as Callback as usize as u64);
        packet.set_u64(DATA, std::ptr::from_ref(listener) as u64);
        packet.set_u64(DATA + 8, note[0]);
        packet.set_u64(DATA + 16, note[1]);
        packet
    }

    /// A marker that has ROCr put the hardware queue into `place`, as it passes.
    ///
    /// # Safety
    /// `place` lives until the marker has passed, or is dropped unsent.
    pub unsafe fn asking_for_hardware_queue(place: &AtomicPtr<Queue>) -> Self {
        unsafe extern "C" fn tell(marker: *const Packet, queue: *mut Queue, _: u64) {
            // SAFETY: the marker is the one made below, whose sender keeps `place` alive.
            let place = unsafe { &*((*marker).u64_at(DATA) as *const AtomicPtr<Queue>) };
            place.store(queue, Ordering::Relaxed);
        }
        let mut packet = Self::empty_marker();
        packet.set_u64(CALLBACK, tell as Callback as usize as u64);
        packet.set_u64(DATA, std::ptr::from_ref(place) as u64);
        packet
    }

    /// Does for a marker what ROCr would, and returns whether this packet is a marker.
    ///
    /// # Safety
    /// The arguments are what the marker's callback expects.
    pub(super) unsafe fn call_if_marker(&self, queue: *mut Queue, index: u64) -> bool {
        let is_marker = self.kind() == PacketKind::Marker;
        if is_marker {
            // SAFETY: the caller's promise, and a marker holds its callback there.
            unsafe {
                let callback = std::mem::transmute::<u64, Callback>(self.u64_at(CALLBACK));
                callback(self, queue, index);
            }
        }
        is_marker
    }
}
