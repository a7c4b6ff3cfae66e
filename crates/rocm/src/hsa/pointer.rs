//! What ROCr knows of an address.

use crate::declare::{constants, structs};
use crate::hsa::handles::Agent;

constants! {
    const UNKNOWN: u32 = 0 => Hsa("HSA_EXT_POINTER_TYPE_UNKNOWN");
    const LOCKED: u32 = 2 => Hsa("HSA_EXT_POINTER_TYPE_LOCKED");
    const RESERVED: u32 = 5 => NewerHsa("HSA_EXT_POINTER_TYPE_RESERVED_ADDR");
}

structs! {
    /// ROCr writes no more than `size` bytes.
    #[derive(Default)]
    pub struct PointerInfo: Hsa("hsa_amd_pointer_info_t"), size AtMost {
        size: u32 = "size",
        kind: u32 = "type",
        _addresses: [u64; 2],
        _bytes: u64,
        _user_data: u64,
        owner: Agent = "agentOwner",
    }
}

/// Whose memory lies at an address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    /// From a pool of this agent, in this process or in one that shares the memory.
    Of(Agent),
    /// Shared by a GPU that this process cannot use.
    OfHiddenGpu,
    /// The application's own, which it has locked. ROCr does not know its NUMA node.
    Locked,
    /// Pageable or managed memory, or memory that was locked through the driver's SVM interface.
    Unowned,
}

impl PointerInfo {
    pub(super) fn empty() -> Self {
        Self {
            size: size_of::<Self>() as u32,
            ..Self::default()
        }
    }

    pub(super) fn memory(&self) -> Memory {
        match (self.kind, self.owner) {
            (LOCKED, _) => Memory::Locked,
            // A reserved range is booked to node 0, whatever lies in it.
            (RESERVED, _) | (UNKNOWN, Agent(0)) => Memory::Unowned,
            (_, Agent(0)) => Memory::OfHiddenGpu,
            // The padding of an allocation is `UNKNOWN`, with an owner.
            (_, owner) => Memory::Of(owner),
        }
    }
}
