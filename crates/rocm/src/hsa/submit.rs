//! Writing to a hardware queue as its only producer.

use std::arch::x86_64::_mm_sfence;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::hsa::functions::Functions;
use crate::hsa::handles::Agent;
use crate::hsa::packet::Packet;
use crate::hsa::queue::{HIGH_PRIORITY, Queue, SINGLE_PRODUCER_QUEUE, TOOL_QUEUE};
use crate::hsa::status::Status;

impl Functions {
    /// A small queue with a high priority, for commands that must not wait behind kernels. It is
    /// never destroyed.
    ///
    /// # Safety
    /// The agent is live.
    pub unsafe fn create_urgent_queue(&self, gpu: Agent) -> Result<*mut Queue, Status> {
        let mut queue = null_mut();
        // SAFETY: there is no callback, and `queue` is valid for the write and then a live queue.
        unsafe {
            (self.queue_create)(
                gpu,
                64,
                SINGLE_PRODUCER_QUEUE,
                null_mut(),
                TOOL_QUEUE,
                u32::MAX,
                u32::MAX,
                &mut queue,
            )
            .result()?;
            // At the normal priority the commands still run, only later.
            let _ = (self.queue_set_priority)(queue, HIGH_PRIORITY);
        }
        Ok(queue)
    }

    /// How many packets the GPU has read, and how many have been written.
    ///
    /// # Safety
    /// `queue` is a live queue.
    pub unsafe fn indexes(&self, queue: *const Queue) -> (u64, u64) {
        // SAFETY: the caller's promise.
        unsafe {
            (
                (self.load_read_index)(queue),
                (self.load_write_index)(queue),
            )
        }
    }

    /// Writes packets into a hardware queue and rings its doorbell.
    ///
    /// # Safety
    /// `queue` is a live queue with room for them, and nothing else writes to it meanwhile.
    pub unsafe fn submit(&self, queue: *mut Queue, packets: impl Iterator<Item = Packet>) {
        let mut last = None;
        // SAFETY: the caller's promise, so each reserved slot is free and inside the ring.
        unsafe {
            for packet in packets {
                if packet.call_if_marker(queue, (self.load_write_index)(queue)) {
                    continue;
                }
                let index = (self.add_write_index_relaxed)(queue, 1);
                let slot = (*queue)
                    .base
                    .add((index % u64::from((*queue).size)) as usize)
                    .cast::<u32>();
                let [header, body @ ..] = packet.words;
                slot.add(1)
                    .copy_from_nonoverlapping(body.as_ptr(), body.len());
                // A ring in device memory is write-combined, where stores may pass each other.
                _mm_sfence();
                AtomicU32::from_ptr(slot).store(header, Ordering::Release);
                last = Some(index);
            }
            if let Some(index) = last {
                _mm_sfence();
                self.store((*queue).doorbell, index as i64);
            }
        }
    }
}
