//! A queue's public struct, and second handles for it.

use std::ffi::c_void;

use crate::declare::{constants, structs};
use crate::hsa::handles::Signal;
use crate::hsa::packet::Packet;

constants! {
    pub const MULTI_PRODUCER_QUEUE: u32 = 0 => Hsa("HSA_QUEUE_TYPE_MULTI");
    pub(super) const SINGLE_PRODUCER_QUEUE: u32 = 1 => Hsa("HSA_QUEUE_TYPE_SINGLE");
    pub const COOPERATIVE_QUEUE: u32 = 2 => Hsa("HSA_QUEUE_TYPE_COOPERATIVE");

    pub const NORMAL_PRIORITY: u32 = 1 => Hsa("HSA_AMD_QUEUE_PRIORITY_NORMAL");
    pub const HIGH_PRIORITY: u32 = 2 => Hsa("HSA_AMD_QUEUE_PRIORITY_HIGH");

    /// The attribute of `hsa_amd_queue_get_info` that is the address of the hardware's doorbell.
    pub const QUEUE_DOORBELL: u32 = 1 => Hsa("HSA_AMD_QUEUE_INFO_DOORBELL_ID");
    /// The attributes of `hsa_amd_queue_get_info` that a counted queue has.
    pub const QUEUE_USE_COUNT: u32 = 2 => NewerHsa("HSA_QUEUE_INFO_USE_COUNT");
    pub const QUEUE_HARDWARE_ID: u32 = 3 => NewerHsa("HSA_QUEUE_INFO_HW_ID");

    /// ROCr's struct for a queue lies within one page of this size.
    const QUEUE_PAGE: usize = 4096
        => Unpublished("no more than the rest of the queue's own page is read");
}

/// The callback data that marks a queue which the tool library or the library of event sets makes
/// for itself, with no callback. The other library leaves such a queue alone.
pub const TOOL_QUEUE: *mut c_void = std::ptr::without_provenance_mut(0x726f_6370_726f_6672);

structs! {
    pub struct Queue: Hsa("hsa_queue_t"), size Equal {
        _kind_and_features: [u32; 2],
        pub(super) base: *mut Packet = "base_address",
        pub(super) doorbell: Signal = "doorbell_signal",
        /// In packets; a power of two.
        pub size: u32 = "size",
        _reserved: u32,
        /// An intercept queue has the id of the queue that it wraps.
        pub id: u64 = "id",
    }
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
/// ROCr finds its object through a pointer that follows the public struct. That struct's size
/// differs among releases, but both lie in a page of their own, and so the alias is a copy of the
/// page.
#[repr(align(4096))]
pub struct QueueAlias([u8; QUEUE_PAGE]);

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
