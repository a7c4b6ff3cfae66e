//! How many waves of a kernel fit on a SIMD, and which resource keeps more out.

use crate::needs::Needs;
use crate::next_step::next_step;

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
pub enum Limiter {
    #[strum(serialize = "VGPRs")]
    Vgprs,
    /// The kernel's source has asked for few waves.
    #[strum(serialize = "amdgpu_waves_per_eu")]
    Reservation,
    #[strum(serialize = "SGPRs")]
    Sgprs,
    #[strum(serialize = "LDS")]
    Lds,
    /// Only whole workgroups fit, and a compute unit has few barriers.
    #[strum(serialize = "workgroup size")]
    Workgroup,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Occupancy {
    /// The kernel's waves per SIMD.
    pub waves: u32,
    /// The most waves per SIMD that the architecture allows.
    pub most: u32,
    /// Empty if the kernel has the most waves.
    pub limiters: Vec<Limiter>,
    /// Such as "8 fewer VGPRs gives 5 waves".
    pub next_step: Option<String>,
}

impl Occupancy {
    /// The limiters in words, such as "VGPRs and LDS", or "none".
    pub fn limiter(&self) -> String {
        if self.limiters.is_empty() {
            return "none".to_owned();
        }
        let names: Vec<&str> = self.limiters.iter().map(Into::into).collect();
        names.join(" and ")
    }
}

impl Needs {
    /// Returns `None` for an architecture whose limits are not known.
    pub fn occupancy(&self) -> Option<Occupancy> {
        if !self.arch.facts().is_occupancy_known {
            return None;
        }
        // The compiler also reserves registers to match what LDS or the workgroup allows. Such a
        // reservation is no limit of its own, since it shrinks when they allow more.
        if self.reserved_registers > 0 && self.waves_by_reservation() >= self.waves_by_workgroups()
        {
            return Self {
                reserved_registers: 0,
                ..*self
            }
            .occupancy();
        }
        let waves = self.waves();
        let most = self.most_waves();
        let without_lds = Self {
            lds_bytes: 0,
            ..*self
        };
        let workgroup_limiter = if without_lds.waves_by_workgroups() > waves {
            Limiter::Lds
        } else {
            Limiter::Workgroup
        };
        let limits = [
            (Limiter::Vgprs, self.waves_by_vgprs()),
            (Limiter::Reservation, self.waves_by_reservation()),
            (Limiter::Sgprs, self.waves_by_sgprs()),
            (workgroup_limiter, self.waves_by_workgroups()),
        ];
        let limiters = limits
            .into_iter()
            .filter(|(_, limit)| *limit == waves && waves < most)
            .map(|(limiter, _)| limiter)
            .collect();
        Some(Occupancy {
            waves,
            most,
            limiters,
            next_step: next_step(self),
        })
    }
}

#[cfg(test)]
mod tests {
    use gpus::Arch;

    use super::*;
    use crate::descriptor::Registers;

    /// A kernel that needs nothing, in workgroups of 256.
    fn light(arch: &str) -> Needs {
        let needs = Needs::new(Arch::parse(arch).unwrap(), None, Registers::default());
        Needs {
            workgroup: [256; 2],
            ..needs
        }
    }

    #[test]
    fn occupancy_is_the_compilers_on_every_generation() {
        for row in include_str!("../fixtures/occupancy.tsv").lines().skip(1) {
            let cells: Vec<&str> = row.split('\t').collect();
            let number = |column: usize| cells[column].parse().unwrap();
            let needs = Needs {
                wave_size: number(1),
                is_cu_mode: cells[2] == "cu",
                vgprs: number(3),
                agprs: number(4),
                sgprs: number(5),
                lds_bytes: number(6),
                workgroup: [number(7), number(8)],
                ..light(cells[0])
            };
            assert_eq!(needs.occupancy().unwrap().waves, number(9), "{row}");
        }
    }

    /// Worked out by hand. gfx90a has 512 registers for each SIMD, given out in eights, and 64 KiB
    /// of LDS for four SIMDs, given out in pieces of 512 bytes.
    #[test]
    fn the_limiter_and_the_next_step_are_named() {
        let base = light("gfx90a");
        for (needs, expected) in [
            (base, "8, none: "),
            (
                Needs { vgprs: 104, ..base },
                "4, VGPRs: 8 fewer VGPRs gives 5 waves",
            ),
            (
                Needs { vgprs: 65, ..base },
                "7, VGPRs: 1 fewer VGPR gives 8 waves",
            ),
            (
                Needs {
                    vgprs: 72,
                    agprs: 64,
                    ..base
                },
                "3, VGPRs: 8 fewer VGPRs gives 4 waves",
            ),
            (
                Needs { sgprs: 102, ..base },
                "7, SGPRs: 2 fewer SGPRs gives 8 waves",
            ),
            (
                Needs {
                    lds_bytes: 32768,
                    ..base
                },
                "2, LDS: 11264 fewer bytes of LDS gives 3 waves",
            ),
            (
                Needs {
                    vgprs: 136,
                    lds_bytes: 20000,
                    ..base
                },
                "3, VGPRs and LDS: 8 fewer VGPRs and 3616 fewer bytes of LDS gives 4 waves",
            ),
            (
                Needs {
                    reserved_registers: 104,
                    ..base
                },
                "4, amdgpu_waves_per_eu: a maximum of 5 in amdgpu_waves_per_eu gives 5 waves",
            ),
            (
                Needs {
                    workgroup: [768; 2],
                    ..base
                },
                "6, workgroup size: ",
            ),
        ] {
            let occupancy = needs.occupancy().unwrap();
            let step = occupancy.next_step.as_deref().unwrap_or_default();
            assert_eq!(
                format!("{}, {}: {step}", occupancy.waves, occupancy.limiter()),
                expected
            );
        }
    }

    #[test]
    fn an_unknown_generation_has_no_occupancy() {
        assert_eq!(light("gfx9900").occupancy(), None);
    }
}
