//! The record of a kernel, written when it first runs.

use serde::{Deserialize, Serialize};

use super::ids::{KernelId, NodeId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub id: KernelId,
    pub node: NodeId,
    /// The symbol of the kernel's descriptor: its mangled name and `.kd`.
    pub symbol: Vec<u8>,
    pub code_hash: u64,
    pub resources: Resources,
    pub metadata: Option<KernelMetadata>,
}

/// The compiler's exact counts, where a kernel descriptor has only what is allocated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelMetadata {
    /// Where AGPRs share a file with VGPRs, both and the gap between them.
    pub vector_registers: u32,
    pub agprs: u32,
    pub sgprs: u32,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    pub wave_size: u32,
}

/// What a kernel takes of a compute unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Resources {
    Unknown,
    /// The kernel descriptor's 64 bytes.
    Descriptor(Vec<u8>),
    /// rocprofiler-sdk's reading of a descriptor that was out of reach.
    Reported {
        vgprs: u32,
        agprs: u32,
        sgprs: u32,
        static_lds_bytes: u32,
    },
}
