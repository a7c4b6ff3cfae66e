//! How many waves of a kernel fit on a SIMD, by the compiler's rules.

use gpus::{Arch, ComputeUnit, Sgprs};

use crate::{Metadata, Registers};

/// What a kernel asks of a compute unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Needs {
    pub arch: Arch,
    pub vgprs: u32,
    pub agprs: u32,
    /// The vector registers that the compiler has allocated to keep further waves out, or 0.
    pub reserved_registers: u32,
    pub sgprs: u32,
    pub lds_bytes: u32,
    /// The smallest and the largest that it may be launched with, in work-items.
    pub workgroup: [u32; 2],
    pub wave_size: u32,
    pub is_cu_mode: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limiter {
    Vgprs,
    /// The kernel has asked for few waves.
    Reservation,
    Sgprs,
    Lds,
    /// Whole workgroups must fit, and a compute unit has few barriers.
    Workgroup,
}

impl Limiter {
    pub fn name(self) -> &'static str {
        match self {
            Self::Vgprs => "VGPRs",
            Self::Reservation => "amdgpu_waves_per_eu",
            Self::Sgprs => "SGPRs",
            Self::Lds => "LDS",
            Self::Workgroup => "workgroup size",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Occupancy {
    /// Per SIMD.
    pub waves: u32,
    pub most: u32,
    /// Empty at the most.
    pub limiters: Vec<Limiter>,
    /// Such as "8 fewer VGPRs gives 5 waves".
    pub next_step: Option<String>,
}

impl Occupancy {
    pub fn limiter(&self) -> String {
        if self.limiters.is_empty() {
            "none".to_owned()
        } else {
            self.limiters
                .iter()
                .map(|it| it.name())
                .collect::<Vec<_>>()
                .join(" and ")
        }
    }
}

impl Needs {
    /// Those of a kernel's registers, with no LDS and the smallest workgroup.
    pub fn new(arch: Arch, metadata: Option<Metadata>, allocated: Registers) -> Self {
        let wave_size = metadata.map_or(arch.facts().wave_size, |it| it.wave_size);
        let needs = Self {
            arch,
            vgprs: metadata.map_or(allocated.vgprs, |it| it.vgprs(arch)),
            agprs: metadata.map_or(allocated.agprs, |it| it.agprs),
            reserved_registers: 0,
            // An allocation of 112 may be for 97, which is no limit yet.
            sgprs: metadata.map_or(allocated.sgprs.saturating_sub(15), |it| it.sgprs),
            lds_bytes: 0,
            workgroup: [1; 2],
            wave_size,
            is_cu_mode: false,
        };
        let total = arch.vector_registers(allocated.vgprs, allocated.agprs);
        let without_the_last = total.saturating_sub(arch.descriptor_granule(wave_size));
        let is_padding = without_the_last >= needs.vector_registers().max(1)
            && needs.by_registers(without_the_last) > needs.by_registers(total);
        Self {
            reserved_registers: if is_padding { total } else { 0 },
            ..needs
        }
    }

    /// All that a wave uses of its file, AGPRs too where they share it.
    pub fn vector_registers(&self) -> u32 {
        self.arch.vector_registers(self.vgprs, self.agprs)
    }

    pub(crate) fn most_waves(&self) -> u32 {
        self.arch.facts().waves_per_simd
    }

    pub(crate) fn by_vgprs(&self) -> u32 {
        self.by_registers(self.vector_registers())
    }

    pub(crate) fn by_reservation(&self) -> u32 {
        self.by_registers(self.reserved_registers)
    }

    pub(crate) fn by_registers(&self, count: u32) -> u32 {
        let file = self.arch.facts().vgpr_file;
        let granule = self.arch.facts().vgpr_granule;
        // Half as many lanes leave room for twice as many registers.
        let twice = if self.wave_size == 32 { 2 } else { 1 };
        (twice * file / count.clamp(1, 1 << 16).next_multiple_of(twice * granule))
            .clamp(1, self.most_waves())
    }

    pub(crate) fn by_sgprs(&self) -> u32 {
        let Sgprs::Shared(limits) = self.arch.facts().sgprs else {
            return self.most_waves();
        };
        let limit = limits
            .iter()
            .find(|(most_sgprs, _)| self.sgprs <= *most_sgprs);
        limit.map_or(1, |(_, waves)| self.most_waves().min(*waves))
    }

    pub(crate) fn compute_unit(&self) -> ComputeUnit {
        let facts = self.arch.facts();
        match facts.compute_unit_in_cu_mode {
            Some(single) if self.is_cu_mode => single,
            _ => facts.compute_unit,
        }
    }

    pub(crate) fn waves_in(&self, workgroup: u32) -> u32 {
        workgroup.clamp(1, 1024).div_ceil(self.wave_size.max(32))
    }

    /// The most that LDS and barriers allow at either end of the sizes of workgroup.
    pub(crate) fn by_workgroups(&self) -> u32 {
        let ComputeUnit {
            simds,
            barriers,
            lds_bytes: lds,
        } = self.compute_unit();
        let (slots, by_lds) = (simds * self.most_waves(), lds / self.lds_bytes.max(1));
        let [(fewest, groups), (most, large_groups)] = self.workgroup.map(|size| {
            let waves = self.waves_in(size);
            (
                waves,
                if waves == 1 {
                    slots
                } else {
                    (slots / waves).min(barriers)
                }
                .min(by_lds),
            )
        });
        let waves = match most * large_groups >= fewest * groups {
            true => most * large_groups,
            // The same number of somewhat larger workgroups may fit too.
            false => groups * (slots / groups).min(most).max(fewest),
        };
        waves.div_ceil(simds).clamp(1, self.most_waves())
    }

    pub(crate) fn waves(&self) -> u32 {
        self.by_vgprs()
            .min(self.by_reservation())
            .min(self.by_sgprs())
            .min(self.by_workgroups())
    }

    /// `None` for an architecture whose limits are not known.
    pub fn occupancy(&self) -> Option<Occupancy> {
        if !self.arch.facts().is_occupancy_known {
            return None;
        }
        // The compiler also reserves registers to match what LDS or the workgroup allows, and stops when they allow more.
        if self.reserved_registers > 0 && self.by_reservation() >= self.by_workgroups() {
            return Self {
                reserved_registers: 0,
                ..*self
            }
            .occupancy();
        }
        let (waves, most) = (self.waves(), self.most_waves());
        let of_groups = if (Self {
            lds_bytes: 0,
            ..*self
        })
        .by_workgroups()
            > waves
        {
            Limiter::Lds
        } else {
            Limiter::Workgroup
        };
        let all = [
            (Limiter::Vgprs, self.by_vgprs()),
            (Limiter::Reservation, self.by_reservation()),
            (Limiter::Sgprs, self.by_sgprs()),
            (of_groups, self.by_workgroups()),
        ];
        let limiters: Vec<Limiter> = all
            .into_iter()
            .filter(|(_, limit)| *limit == waves && waves < most)
            .map(|(limiter, _)| limiter)
            .collect();
        Some(Occupancy {
            waves,
            most,
            next_step: self.next_step(),
            limiters,
        })
    }
}
