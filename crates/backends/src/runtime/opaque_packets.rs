//! Packets that may run kernels which we cannot see.

use rocm::hsa::{Packet, PacketKind, Queue};

use crate::record::losses::Loss;
use crate::record::recorder::Recorder;

/// Where a tool above ours has moved a packet, it is looked for among this many of the
/// application's.
const MOST_SEARCHED: usize = 64;

/// Counts the PM4 and unknown vendor packets in a batch that an interceptor was given.
///
/// A tool above ours sends PM4 packets of its own to program counters. The application's packets
/// are those that are in its ring.
///
/// # Safety
/// The arguments are those of an interceptor of `queue`, which is running.
#[cold]
pub unsafe fn count(recorder: &Recorder, queue: *const Queue, batch: &[Packet], first_index: u64) {
    let indexes = first_index..first_index + batch.len() as u64;
    for (own, packet) in indexes.clone().zip(batch) {
        // SAFETY: the caller's promise. ROCr gives the batch's slots back only when the
        // interceptors have returned, and a later slot that is being written at worst compares
        // unequal.
        let is_at = |index: u64| unsafe { (*queue).packet(index) } == *packet;
        match packet.kind() {
            PacketKind::Pm4 if is_at(own) || indexes.clone().take(MOST_SEARCHED).any(is_at) => {
                recorder.count_loss(Loss::Pm4Packet);
            }
            PacketKind::Unknown(format) => recorder.count_unknown_packet(format),
            _ => {}
        }
    }
}
