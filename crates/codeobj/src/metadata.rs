//! The registers and spills that the compiler states for a kernel.

use gpus::Arch;
use serde::{Deserialize, Serialize};

use crate::descriptor::Registers;
use crate::vgpr_file::is_reserved;

/// Exact figures, whereas a descriptor has only what is allocated. rocpd files hold this struct as
/// JSON, so its fields cannot be renamed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    /// In a unified register file: the VGPRs, the AGPRs and the gap between them.
    pub vector_registers: u32,
    pub agprs: u32,
    pub sgprs: u32,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    pub wave_size: u32,
}

impl From<shard::KernelMetadata> for Metadata {
    fn from(metadata: shard::KernelMetadata) -> Self {
        Self {
            vector_registers: metadata.vector_registers,
            agprs: metadata.agprs,
            sgprs: metadata.sgprs,
            vgpr_spills: metadata.vgpr_spills,
            sgpr_spills: metadata.sgpr_spills,
            wave_size: metadata.wave_size,
        }
    }
}

impl From<Metadata> for shard::KernelMetadata {
    fn from(metadata: Metadata) -> Self {
        Self {
            vector_registers: metadata.vector_registers,
            agprs: metadata.agprs,
            sgprs: metadata.sgprs,
            vgpr_spills: metadata.vgpr_spills,
            sgpr_spills: metadata.sgpr_spills,
            wave_size: metadata.wave_size,
        }
    }
}

impl Metadata {
    /// If the kernel has AGPRs in a unified register file, the count is rounded up to a multiple of
    /// 4.
    pub fn vgprs(&self, arch: Arch) -> u32 {
        if arch.has_unified_registers() {
            self.vector_registers.saturating_sub(self.agprs)
        } else {
            self.vector_registers
        }
    }

    /// Raises the counts to the descriptor's, which the GPU goes by. Metadata that was written by
    /// hand may state too few. Registers that the compiler reserved on purpose are not counted.
    pub fn corrected(self, allocated: Registers, arch: Arch) -> Self {
        let used = arch.vector_registers(self.vgprs(arch), self.agprs);
        if is_reserved(arch, self.wave_size, used, allocated) {
            self
        } else {
            self.with_all_of(allocated, arch)
        }
    }

    /// Takes a whole unused granule of `allocated` for a sign that the counts are too low.
    pub(crate) fn with_all_of(self, allocated: Registers, arch: Arch) -> Self {
        let total = arch.vector_registers(allocated.vgprs, allocated.agprs);
        let unused = total.saturating_sub(self.vector_registers.max(1));
        let is_understated = unused >= arch.descriptor_granule(self.wave_size);
        let vector_registers = if is_understated {
            total
        } else {
            self.vector_registers
        };
        let agprs = if arch.has_unified_registers() && (is_understated || self.agprs == 0) {
            vector_registers.saturating_sub(allocated.vgprs)
        } else {
            self.agprs
        };
        Self {
            vector_registers,
            agprs,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The vector registers and AGPRs of a kernel on gfx90a that states `stated` and no AGPRs.
    fn corrected(stated: u32, vgprs: u32, agprs: u32) -> [u32; 2] {
        let metadata = Metadata {
            vector_registers: stated,
            wave_size: 64,
            ..Metadata::default()
        };
        let allocated = Registers {
            vgprs,
            agprs,
            sgprs: 16,
        };
        let corrected = metadata.corrected(allocated, Arch::parse("gfx90a").unwrap());
        [corrected.vector_registers, corrected.agprs]
    }

    #[test]
    fn counts_that_are_only_rounded_up_stay() {
        assert_eq!(corrected(41, 44, 4), [41, 0]);
    }

    #[test]
    fn agprs_that_hand_written_metadata_leaves_out_are_added() {
        assert_eq!(corrected(256, 256, 128), [384, 128]);
    }

    #[test]
    fn registers_that_only_keep_a_fifth_wave_out_are_not_counted() {
        // Five waves of 96 registers fit into 512, and five of 104 do not.
        assert_eq!(corrected(10, 12, 92), [10, 0]);
    }
}
