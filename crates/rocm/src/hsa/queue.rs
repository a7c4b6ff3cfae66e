//! Queues, and writing to one as its only producer.

use std::arch::x86_64::_mm_sfence;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Agent, Functions, Packet, Signal, Status};

pub const MULTI_PRODUCER_QUEUE: u32 = 0;
const SINGLE_PRODUCER_QUEUE: u32 = 1;
pub const COOPERATIVE_QUEUE: u32 = 2;

pub const NORMAL_PRIORITY: u32 = 1;
pub const HIGH_PRIORITY: u32 = 2;

/// The callback data of a queue that one of our libraries makes for itself, with no callback. The other one leaves it alone.
pub const TOOL_QUEUE: *mut c_void = std::ptr::without_provenance_mut(0x726f_6370_726f_6672);

/// `hsa_queue_t`.
#[repr(C)]
pub struct Queue {
    _kind_and_features: [u32; 2],
    pub(super) base: *mut Packet,
    pub(super) doorbell: Signal,
    /// In packets; a power of two.
    pub size: u32,
    _reserved: u32,
    /// An intercept queue has that of the queue which it wraps.
    pub id: u64,
}

impl Queue {
    /// The packet in the ring's slot for `index`.
    ///
    /// # Safety
    /// The queue holds AQL packets, and no one is writing that slot.
    pub unsafe fn packet(&self, index: u64) -> Packet {
        // SAFETY: the caller's promise, and the slot is inside the ring.
        unsafe {
            self.base
                .add((index % u64::from(self.size)) as usize)
                .read_volatile()
        }
    }
}

/// A second handle for an intercept queue, such as ROCr gives each user of a counted queue.
///
/// ROCr finds its object through a pointer that follows the public struct. That struct's size differs among releases,
/// but both lie in a page of their own, and so the alias is a copy of the page.
#[repr(C, align(4096))]
pub struct QueueAlias([u8; 4096]);

impl QueueAlias {
    /// # Safety
    /// `queue` is live, and outlives the alias.
    pub unsafe fn of(queue: *const Queue) -> Box<Self> {
        let mut alias = Box::new(Self([0; _]));
        let to_page_end = size_of::<Self>() - queue.addr() % size_of::<Self>();
        // SAFETY: the bytes are in the page that holds the queue.
        unsafe {
            alias
                .0
                .as_mut_ptr()
                .copy_from_nonoverlapping(queue.cast(), to_page_end)
        };
        alias
    }

    pub fn handle(&mut self) -> *mut Queue {
        self.0.as_mut_ptr().cast()
    }
}

impl Functions {
    /// A small queue with a high priority, for commands that must not wait behind kernels. It is never destroyed.
    pub fn create_urgent_queue(&self, gpu: Agent) -> Result<*mut Queue, Status> {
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
                let [header, body @ ..] = packet.words();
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
