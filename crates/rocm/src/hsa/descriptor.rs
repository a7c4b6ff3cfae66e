//! What `hsa_amd_queue_create` is told of each queue. HIP makes its queues with that function from
//! ROCm 10 on.

use std::ffi::c_void;

use crate::declare::{constants, structs};
use crate::hsa::packet::Packet;
use crate::hsa::queue::{COOPERATIVE_QUEUE, HIGH_PRIORITY, Queue};

constants! {
    const VERSION: u16 = 1 => NewerHsa("HSA_AMD_QUEUE_CREATE_DESC_VERSION");
    const COMPUTE_ENGINE: u8 = 0 => NewerHsa("HSA_AMD_QUEUE_ENGINE_COMPUTE");
    /// The flags that put the ring and the queue's struct in the GPU's memory.
    const IN_DEVICE_MEMORY: u16 = 0b11 => NewerHsa(
        "HSA_AMD_QUEUE_CREATE_DEVICE_MEM_RING_BUF \
         | HSA_AMD_QUEUE_CREATE_DEVICE_MEM_QUEUE_DESCRIPTOR"
    );
}

structs! {
    /// Of the union for each kind of engine, this has only the compute engine's part.
    pub struct QueueDescriptor: NewerHsa("hsa_amd_queue_create_desc_t"), size Equal {
        version: u16 = "version",
        flags: u16 = "flags",
        engine: u8 = "engine_type",
        reserved_in_header: [u8; 3] = "reserved_header",
        ring_bytes: u32 = "queue_size_bytes",
        pub priority: u32 = "priority",
        pub on_error: *mut c_void = "callback",
        pub data: *mut c_void = "callback_data",
        /// The result, or null after a failure.
        pub queue: *mut Queue = "queue",
        pub cu_mask: *const u32 = "engine.compute.cu_mask",
        pub kind: u32 = "engine.compute.type",
        pub scratch_bytes: u32 = "engine.compute.private_segment_size",
        pub cu_mask_bits: u32 = "engine.compute.cu_mask_count",
        reserved_in_engine: [u32; 3] = "engine.compute.reserved",
        traffic_class: u32 = "traffic_class",
        reserved: [u8; 20] = "reserved",
    }
}

impl QueueDescriptor {
    /// Whether the descriptor's size and the place of `queue` are known.
    pub fn is_of_known_version(&self) -> bool {
        self.version == VERSION
    }

    /// Whether the queue is for an engine that runs no kernels, such as a DMA engine.
    pub fn is_for_another_engine(&self) -> bool {
        self.is_of_known_version() && self.engine != COMPUTE_ENGINE
    }

    /// Whether this is a valid request for a compute queue, and asks for nothing that an intercept
    /// queue cannot be given.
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

    /// Answers with a queue in host memory. HIP reads the flags back, to know how to write to the
    /// ring.
    pub fn answer(&mut self, queue: *mut Queue) {
        self.queue = queue;
        self.flags &= !IN_DEVICE_MEMORY;
    }
}
