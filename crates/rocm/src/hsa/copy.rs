//! What ROCr is told of a copy, above all by the operations of `hsa_amd_memory_async_batch_copy`.
//!
//! `hipMemcpyBatchAsync` uses that function from ROCm 7.13 on.

use crate::declare::{constants, structs};
use crate::hsa::handles::{Agent, Signal};

constants! {
    /// The directions of a rectangular copy that have the host at one end.
    pub const HOST_TO_DEVICE: u32 = 1 => Hsa("hsaHostToDevice");
    pub const DEVICE_TO_HOST: u32 = 2 => Hsa("hsaDeviceToHost");

    const VERSION: u16 = 1 => NewerHsa("HSA_AMD_MEMORY_COPY_OP_VERSION");
    const LINEAR: u16 = 0 => NewerHsa("HSA_AMD_MEMORY_COPY_OP_LINEAR");
    const BROADCAST: u16 = 1 => NewerHsa("HSA_AMD_MEMORY_COPY_OP_LINEAR_BROADCAST");
    const SWAP: u16 = 2 => NewerHsa("HSA_AMD_MEMORY_COPY_OP_LINEAR_SWAP");
    /// In these three, the GPU reads the address of the source, of the destination or of both from
    /// memory.
    const INDIRECT_SOURCE: u16 = 3 => NewerHsa("HSA_AMD_MEMORY_COPY_OP_LINEAR_INDIRECT_SRC");
    const INDIRECT_DESTINATION: u16 = 4 => NewerHsa("HSA_AMD_MEMORY_COPY_OP_LINEAR_INDIRECT_DST");
    const INDIRECT_BOTH: u16 = 5 => NewerHsa("HSA_AMD_MEMORY_COPY_OP_LINEAR_INDIRECT_SRCDST");
}

structs! {
    /// One end of a rectangular copy.
    pub struct Pitched: Hsa("hsa_pitched_ptr_t"), size AtMost {
        pub base: u64 = "base",
    }

    /// With `entries` above 0, some of the fields are the addresses of arrays.
    #[derive(Clone, Copy)]
    pub struct CopyOperation: NewerHsa("hsa_amd_memory_copy_op_t"), size Equal {
        version: u16 = "version",
        kind: u16 = "type",
        entries: u16 = "num_entries",
        _traffic_class: u16,
        /// Drops by one when the operation has ended.
        pub completion: Signal = "completion_signal",
        source: u64 = "src",
        source_agent: Agent = "src_agent",
        destination_agent: u64 = "dst_agent",
        destination: u64 = "dst",
        bytes: u64 = "size",
        /// A single swap's bytes at the destination.
        bytes_back: u64 = "dst_size",
        _wait_and_signal: [u64; 8],
    }
}

/// The source or the destination of a copy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CopyEnd {
    pub agent: Option<Agent>,
    /// 0 if only the GPU knows the address.
    pub address: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    pub source: CopyEnd,
    pub destination: CopyEnd,
    pub bytes: u64,
}

impl CopyOperation {
    /// What the operation moves: a transfer for each entry, and for a swap one each way. `None` if
    /// it is not understood, or lacks a signal or an address, for which ROCr refuses its whole
    /// batch.
    ///
    /// # Safety
    /// Each of its arrays is null, or has as many elements as it has entries.
    pub unsafe fn transfers(&self) -> Option<Vec<Transfer>> {
        if self.version != VERSION || !(LINEAR..=INDIRECT_BOTH).contains(&self.kind) {
            return None;
        }
        if [self.completion.0, self.source, self.destination].contains(&0) {
            return None;
        }
        let has_arrays = self.entries > 0;
        let has_sources = has_arrays && self.kind != BROADCAST;
        let mut transfers = Vec::new();
        for index in 0..usize::from(self.entries.max(1)) {
            let field = |value: u64, is_array: bool| match is_array {
                // SAFETY: the caller's promise.
                true => (value != 0).then(|| unsafe { (value as *const u64).add(index).read() }),
                false => Some(value),
            };
            let end = |agent: Agent, address: u64, indirect: u16| CopyEnd {
                agent: Some(agent),
                address: if [indirect, INDIRECT_BOTH].contains(&self.kind) {
                    0
                } else {
                    address
                },
            };
            let source = end(
                self.source_agent,
                field(self.source, has_sources)?,
                INDIRECT_SOURCE,
            );
            let destination = end(
                Agent(field(self.destination_agent, has_arrays)?),
                field(self.destination, has_arrays)?,
                INDIRECT_DESTINATION,
            );
            let bytes = field(self.bytes, has_sources)?;
            transfers.push(Transfer {
                source,
                destination,
                bytes,
            });
            if self.kind == SWAP {
                let bytes = if has_arrays { bytes } else { self.bytes_back };
                transfers.push(Transfer {
                    source: destination,
                    destination: source,
                    bytes,
                });
            }
        }
        Some(transfers)
    }
}
