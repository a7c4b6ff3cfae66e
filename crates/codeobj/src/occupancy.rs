//! How many waves of a kernel fit on a SIMD, by the compiler's rules.

use crate::Arch;

/// What a kernel asks of a compute unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Needs {
    pub arch: Arch,
    /// All that a wave takes of its file, AGPRs too where they share it.
    pub vector_registers: u32,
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
    Sgprs,
    Lds,
    /// Whole workgroups must fit, and a compute unit has few barriers.
    Workgroup,
}

impl Limiter {
    pub fn name(self) -> &'static str {
        match self {
            Self::Vgprs => "VGPRs",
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
            self.limiters.iter().map(|it| it.name()).collect::<Vec<_>>().join(" and ")
        }
    }
}

impl Needs {
    fn most_waves(&self) -> u32 {
        match (self.arch.major, self.arch.minor) {
            _ if self.arch.has_unified_registers() => 8,
            (9, _) => 10,
            (10, ..3) => 20,
            _ => 16,
        }
    }

    fn by_vgprs(&self) -> u32 {
        let Arch { major, minor, stepping } = self.arch;
        let (file, granule) = match (major, minor, stepping) {
            _ if self.arch.has_unified_registers() => (512, 8),
            (9, ..) => (256, 4),
            (10, ..3, _) => (512, 4),
            (11, 0, 0 | 1) | (11, 5, 1) | (12, 0, _) => (768, 12),
            _ => (512, 8),
        };
        // Half as many lanes leave room for twice as many registers.
        let twice = if self.wave_size == 32 { 2 } else { 1 };
        (twice * file / self.vector_registers.clamp(1, 1 << 16).next_multiple_of(twice * granule))
            .clamp(1, self.most_waves())
    }

    fn by_sgprs(&self) -> u32 {
        let waves = match self.sgprs {
            _ if self.arch.major > 9 => u32::MAX,
            ..=80 => 10,
            81..=88 => 9,
            89..=100 => 8,
            _ => 7,
        };
        waves.min(self.most_waves())
    }

    /// The most that LDS and barriers allow at either end of the sizes of workgroup.
    fn by_workgroups(&self) -> u32 {
        // The SIMDs that share barriers and LDS. On RDNA, two compute units may work as one.
        let (simds, barriers, lds) = match (self.arch.major, self.arch.minor) {
            (9, 5) => (4, 16, 160 << 10),
            (9, _) => (4, 16, 64 << 10),
            (12, 5) => (4, 16, 320 << 10),
            _ if self.is_cu_mode => (2, 16, 64 << 10),
            _ => (4, 32, 128 << 10),
        };
        let (slots, by_lds) = (simds * self.most_waves(), lds / self.lds_bytes.max(1));
        let [(fewest, groups), (most, large_groups)] = self.workgroup.map(|size| {
            let waves = size.clamp(1, 1024).div_ceil(self.wave_size.max(32));
            (waves, if waves == 1 { slots } else { (slots / waves).min(barriers) }.min(by_lds))
        });
        let waves = match most * large_groups >= fewest * groups {
            true => most * large_groups,
            // The same number of somewhat larger workgroups may fit too.
            false => groups * (slots / groups).min(most).max(fewest),
        };
        waves.div_ceil(simds).clamp(1, self.most_waves())
    }

    fn waves(&self) -> u32 {
        self.by_vgprs().min(self.by_sgprs()).min(self.by_workgroups())
    }

    /// `None` for an architecture whose limits are not known.
    pub fn occupancy(&self) -> Option<Occupancy> {
        if !matches!((self.arch.major, self.arch.minor), (9..=11, _) | (12, 0 | 5)) {
            return None;
        }
        let (waves, most) = (self.waves(), self.most_waves());
        let of_groups = if (Self { lds_bytes: 0, ..*self }).by_workgroups() > waves {
            Limiter::Lds
        } else {
            Limiter::Workgroup
        };
        let all = [
            (Limiter::Vgprs, self.by_vgprs()),
            (Limiter::Sgprs, self.by_sgprs()),
            (of_groups, self.by_workgroups()),
        ];
        let limiters: Vec<Limiter> = all
            .into_iter()
            .filter(|(_, limit)| *limit == waves && waves < most)
            .map(|(limiter, _)| limiter)
            .collect();
        Some(Occupancy { waves, most, next_step: self.next_step(&limiters), limiters })
    }

    fn next_step(&self, limiters: &[Limiter]) -> Option<String> {
        let (mut lighter, mut savings) = (*self, Vec::new());
        for limiter in limiters {
            type Lever = (fn(&mut Needs) -> &mut u32, fn(&Needs) -> u32, &'static str);
            let (amount, limit, what): Lever = match limiter {
                Limiter::Vgprs => (|needs| &mut needs.vector_registers, Self::by_vgprs, "VGPRs"),
                Limiter::Sgprs => (|needs| &mut needs.sgprs, Self::by_sgprs, "SGPRs"),
                Limiter::Lds => (|needs| &mut needs.lds_bytes, Self::by_workgroups, "bytes of LDS"),
                Limiter::Workgroup => return None,
            };
            let (now, mut enough) = (*amount(&mut lighter), 0);
            // The most that still allows another wave, by halving.
            for bit in (0..32).rev() {
                *amount(&mut lighter) = enough | (1 << bit);
                enough |= u32::from(limit(&lighter) > self.waves()) << bit;
            }
            *amount(&mut lighter) = enough;
            let saved = now.saturating_sub(enough);
            savings.push(format!(
                "{saved} fewer {}",
                if saved == 1 { what.replacen('s', "", 1) } else { what.to_owned() }
            ));
        }
        (!savings.is_empty())
            .then(|| format!("{} gives {} waves", savings.join(" and "), lighter.waves()))
    }
}
