//! What `hsa_amd_queue_create` is told of each queue. HIP makes its queues with that function from ROCm 10 on.

use std::ffi::c_void;

use super::{COOPERATIVE_QUEUE, HIGH_PRIORITY, Packet, Queue};

const VERSION: u16 = 1;
const COMPUTE_ENGINE: u8 = 0;
/// The flags that put the ring and the queue's struct in the GPU's memory.
const IN_DEVICE_MEMORY: u16 = 0b11;

/// `hsa_amd_queue_create_desc_t`, with the compute engine's part of its union.
#[repr(C)]
pub struct QueueDescriptor {
    version: u16,
    flags: u16,
    engine: u8,
    reserved_in_header: [u8; 3],
    ring_bytes: u32,
    pub priority: u32,
    pub on_error: *mut c_void,
    pub data: *mut c_void,
    /// The result, or null after a failure.
    pub queue: *mut Queue,
    pub cu_mask: *const u32,
    pub kind: u32,
    pub scratch_bytes: u32,
    pub cu_mask_bits: u32,
    reserved_in_engine: [u32; 3],
    traffic_class: u32,
    reserved: [u8; 20],
}

impl QueueDescriptor {
    /// Whether its size and the place of `queue` are known.
    pub fn is_of_known_version(&self) -> bool {
        self.version == VERSION
    }

    /// Whether it is for an engine that runs no kernels, such as a DMA engine.
    pub fn is_for_another_engine(&self) -> bool {
        self.is_of_known_version() && self.engine != COMPUTE_ENGINE
    }

    /// Whether it is a valid request for a compute queue, and asks for nothing that an intercept queue cannot be given.
    pub fn is_for_plain_compute_queue(&self) -> bool {
        let reserved_are_zero = self.reserved_in_header == [0; 3]
            && self.reserved_in_engine == [0; 3]
            && self.reserved == [0; 20];
        self.is_of_known_version()
            && self.engine == COMPUTE_ENGINE
            && self.flags & !IN_DEVICE_MEMORY == 0
            && self.ring_bytes.is_power_of_two()
            && self.ring_packets() > 0
            && self.priority <= HIGH_PRIORITY
            && self.kind <= COOPERATIVE_QUEUE
            && self.cu_mask.is_null() == (self.cu_mask_bits == 0)
            && self.cu_mask_bits.is_multiple_of(32)
            && self.traffic_class == 0
            && reserved_are_zero
    }

    pub fn ring_packets(&self) -> u32 {
        self.ring_bytes / size_of::<Packet>() as u32
    }

    /// Answers with a queue in host memory. HIP reads the flags back, to know how to write to the ring.
    pub fn answer(&mut self, queue: *mut Queue) {
        self.queue = queue;
        self.flags &= !IN_DEVICE_MEMORY;
    }
}

// The sizes and offsets of interface 1.31.
const _: () = {
    use std::mem::offset_of;
    assert!(size_of::<QueueDescriptor>() == 96);
    assert!(offset_of!(QueueDescriptor, ring_bytes) == 8);
    assert!(offset_of!(QueueDescriptor, queue) == 32);
    assert!(offset_of!(QueueDescriptor, cu_mask_bits) == 56);
    assert!(offset_of!(QueueDescriptor, traffic_class) == 72);
};
