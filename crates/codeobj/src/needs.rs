//! What a kernel needs of a compute unit, and how many waves each resource allows, by LLVM's rules.

use gpus::{Arch, ComputeUnit, Sgprs};

use crate::descriptor::Registers;
use crate::metadata::Metadata;
use crate::vgpr_file::{is_reserved, waves_that_fit};

const LARGEST_WORKGROUP: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Needs {
    pub arch: Arch,
    pub vgprs: u32,
    pub agprs: u32,
    /// The vector registers that the compiler has allocated to keep further waves out, or 0.
    pub reserved_registers: u32,
    pub sgprs: u32,
    pub lds_bytes: u32,
    /// The smallest and the largest workgroup that the kernel may have, in work-items.
    pub workgroup: [u32; 2],
    pub wave_size: u32,
    pub is_cu_mode: bool,
}

/// The `waves_by_*` methods each give the waves per SIMD that one resource allows.
impl Needs {
    /// The needs of a kernel's registers alone, with no LDS and the smallest workgroup.
    pub fn new(arch: Arch, metadata: Option<Metadata>, allocated: Registers) -> Self {
        let (vgprs, agprs, sgprs) = match metadata {
            Some(metadata) => (metadata.vgprs(arch), metadata.agprs, metadata.sgprs),
            // The fewest SGPRs that are allocated so: 112 may be for 97, which is no limit yet.
            None => (
                allocated.vgprs,
                allocated.agprs,
                allocated.sgprs.saturating_sub(15),
            ),
        };
        let wave_size = metadata.map_or(arch.facts().wave_size, |metadata| metadata.wave_size);
        let used = arch.vector_registers(vgprs, agprs);
        let reserved_registers = if is_reserved(arch, wave_size, used, allocated) {
            arch.vector_registers(allocated.vgprs, allocated.agprs)
        } else {
            0
        };
        Self {
            arch,
            vgprs,
            agprs,
            reserved_registers,
            sgprs,
            lds_bytes: 0,
            workgroup: [1; 2],
            wave_size,
            is_cu_mode: false,
        }
    }

    /// What a wave uses of its register file, with the AGPRs if the file is unified.
    pub fn vector_registers(&self) -> u32 {
        self.arch.vector_registers(self.vgprs, self.agprs)
    }

    /// The waves per SIMD that all resources together allow.
    pub(crate) fn waves(&self) -> u32 {
        self.waves_by_vgprs()
            .min(self.waves_by_reservation())
            .min(self.waves_by_sgprs())
            .min(self.waves_by_workgroups())
    }

    pub(crate) fn most_waves(&self) -> u32 {
        self.arch.facts().waves_per_simd
    }

    pub(crate) fn waves_by_vgprs(&self) -> u32 {
        waves_that_fit(self.arch, self.wave_size, self.vector_registers())
    }

    pub(crate) fn waves_by_reservation(&self) -> u32 {
        waves_that_fit(self.arch, self.wave_size, self.reserved_registers)
    }

    pub(crate) fn waves_by_sgprs(&self) -> u32 {
        let Sgprs::Shared(limits) = self.arch.facts().sgprs else {
            return self.most_waves();
        };
        let limit = limits
            .iter()
            .find(|(most_sgprs, _)| self.sgprs <= *most_sgprs);
        limit.map_or(1, |(_, waves)| self.most_waves().min(*waves))
    }

    /// Only whole workgroups fit, within the compute unit's wave slots, barriers and LDS. This is
    /// the best case among the kernel's sizes of workgroup.
    pub(crate) fn waves_by_workgroups(&self) -> u32 {
        let unit = self.compute_unit();
        let slots = unit.simds * self.most_waves();
        let workgroups_that_fit = |waves_each: u32| {
            // A workgroup of one wave needs no barrier.
            let barriers = if waves_each == 1 {
                slots
            } else {
                unit.barriers
            };
            (slots / waves_each)
                .min(barriers)
                .min(unit.lds_bytes / self.lds_bytes.max(1))
        };
        let [small, large] = self.workgroup.map(|size| self.waves_in_workgroup(size));
        let small_count = workgroups_that_fit(small);
        let large_count = workgroups_that_fit(large);
        let waves = if large * large_count >= small * small_count {
            large * large_count
        } else {
            // As many somewhat larger workgroups may fit as the smallest ones.
            small_count * (slots / small_count).min(large).max(small)
        };
        waves.div_ceil(unit.simds).clamp(1, self.most_waves())
    }

    pub(crate) fn compute_unit(&self) -> ComputeUnit {
        let facts = self.arch.facts();
        match facts.compute_unit_in_cu_mode {
            Some(single) if self.is_cu_mode => single,
            _ => facts.compute_unit,
        }
    }

    pub(crate) fn waves_in_workgroup(&self, work_items: u32) -> u32 {
        work_items
            .clamp(1, LARGEST_WORKGROUP)
            .div_ceil(self.wave_size.max(32))
    }
}
