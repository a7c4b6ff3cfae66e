//! The smallest change to a kernel that lets more of its waves run.

use crate::Needs;

/// The most, up to `now`, that `fits`.
fn most_that(now: u32, fits: impl Fn(u32) -> bool) -> u32 {
    let more = |found: u32, bit: u32| found | 1 << bit;
    (0..u32::BITS).rev().fold(0, |found, bit| {
        Some(more(found, bit))
            .filter(|amount| *amount <= now && fits(*amount))
            .unwrap_or(found)
    })
}

impl Needs {
    /// Such as "8 fewer VGPRs gives 5 waves". `None` if only another size of workgroup could give more.
    pub(crate) fn next_step(&self) -> Option<String> {
        let wanted = self.next_waves()?;
        let [vgprs, agprs] = self.registers_for(wanted);
        let lighter = Self {
            vgprs,
            agprs,
            reserved_registers: 0,
            sgprs: most_that(self.sgprs, |sgprs| {
                Self { sgprs, ..*self }.by_sgprs() >= wanted
            }),
            lds_bytes: most_that(self.lds_bytes, |lds_bytes| {
                Self { lds_bytes, ..*self }.as_allocated().by_workgroups() >= wanted
            }),
            ..*self
        };
        let savings = [
            (self.vgprs - lighter.vgprs, "VGPRs"),
            (self.agprs - lighter.agprs, "AGPRs"),
            (self.sgprs - lighter.sgprs, "SGPRs"),
            (self.lds_bytes - lighter.lds_bytes, "bytes of LDS"),
        ];
        let mut changes: Vec<String> = savings
            .into_iter()
            .filter(|(saved, _)| *saved > 0)
            .map(|(saved, what)| match saved {
                1 => format!("1 fewer {}", what.replacen('s', "", 1)),
                _ => format!("{saved} fewer {what}"),
            })
            .collect();
        let waves = lighter
            .as_allocated()
            .waves()
            .min(self.by_reservation().max(wanted));
        if self.by_reservation() < wanted {
            changes.push(format!("a maximum of {waves} in amdgpu_waves_per_eu"));
        }
        (waves >= wanted).then(|| format!("{} gives {waves} waves", changes.join(" and ")))
    }

    /// The compiler's figure does not round LDS up, but the hardware does.
    fn as_allocated(&self) -> Self {
        let granule = self.arch.facts().lds_granule;
        Self {
            lds_bytes: self.lds_bytes.div_ceil(granule).saturating_mul(granule),
            ..*self
        }
    }

    /// Where the size of a workgroup is fixed, more room helps only if a whole one more fits.
    fn next_waves(&self) -> Option<u32> {
        let simds = self.compute_unit().simds;
        let [smallest, largest] = self.workgroup;
        let groups = |waves: u32| waves * simds / self.waves_in(smallest);
        (self.waves() + 1..=self.most_waves())
            .find(|waves| smallest != largest || groups(*waves) > groups(self.waves()))
    }

    /// VGPRs and AGPRs. The latter hold whole tiles of a matrix, so they stay unless over half of the VGPRs would have to go.
    fn registers_for(&self, waves: u32) -> [u32; 2] {
        let total = self.vector_registers();
        let room = most_that(total, |count| self.by_registers(count) >= waves);
        if room == total || self.agprs == 0 || !self.arch.has_unified_registers() {
            return [self.vgprs.min(room), self.agprs.min(room)];
        }
        let beside_all = room.saturating_sub(self.agprs) / 4 * 4;
        if beside_all > self.vgprs / 2 {
            return [beside_all, self.agprs];
        }
        let in_proportion = u64::from(self.vgprs) * u64::from(room) / u64::from(total);
        let vgprs = (in_proportion as u32)
            .next_multiple_of(4)
            .clamp(4, room.max(4));
        [
            vgprs.min(self.vgprs),
            room.saturating_sub(vgprs).min(self.agprs),
        ]
    }
}
