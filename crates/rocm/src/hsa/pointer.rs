//! What ROCr knows of an address.

use super::{Agent, Functions};

// `hsa_amd_pointer_type_t`.
const UNKNOWN: u32 = 0;
const LOCKED: u32 = 2;
const RESERVED: u32 = 5;

/// The start of `hsa_amd_pointer_info_t`. ROCr writes no more than `size` bytes.
#[derive(Default)]
#[repr(C)]
pub struct PointerInfo {
    size: u32,
    kind: u32,
    _addresses: [u64; 2],
    _bytes: u64,
    _user_data: u64,
    owner: Agent,
}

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

impl Functions {
    /// Whose memory lies at `address`.
    ///
    /// # Safety
    /// It is not a mapping of virtual memory: ROCr 7.14 crashes when it is asked about an imported one.
    pub unsafe fn memory_at(&self, address: u64) -> Option<Memory> {
        let mut info = PointerInfo {
            size: size_of::<PointerInfo>() as u32,
            ..Default::default()
        };
        // SAFETY: the caller's promise. `info` has its size, and no list of agents is asked for.
        unsafe { (self.pointer_info)(address, &mut info, 0, 0, 0) }
            .result()
            .ok()?;
        Some(match (info.kind, info.owner) {
            (LOCKED, _) => Memory::Locked,
            // A reserved range is booked to node 0, whatever lies in it.
            (RESERVED, _) | (UNKNOWN, Agent(0)) => Memory::Unowned,
            (_, Agent(0)) => Memory::OfHiddenGpu,
            // The padding of an allocation is `UNKNOWN`, with an owner.
            (_, owner) => Memory::Of(owner),
        })
    }
}
