//! GPU architectures.

/// The three numbers in a name such as `gfx90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arch {
    pub major: u32,
    pub minor: u32,
    pub stepping: u32,
}

impl Arch {
    /// Parses `gfx942`, or a target such as `gfx90a:xnack-`. A generic target stands for its smallest member.
    pub fn parse(name: &str) -> Option<Self> {
        let digits = match name.split(':').next()?.strip_prefix("gfx")? {
            "9-generic" => "900",
            "9-4-generic" => "942",
            "10-1-generic" => "1010",
            "10-3-generic" => "1030",
            "11-generic" => "1102",
            "11-7-generic" => "1170",
            "12-generic" => "1200",
            "12-5-generic" => "1250",
            // The first revision of gfx1250 is a target of its own, with the same resources.
            digits => digits.strip_suffix("-strict").unwrap_or(digits),
        };
        let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
        let last_two = u32::from_str_radix(rest, 16).ok()?;
        Some(Self {
            major: major.parse().ok()?,
            minor: last_two >> 4,
            stepping: last_two & 0xf,
        })
    }

    /// From gfx90a on, CDNA keeps VGPRs and AGPRs in one register file.
    pub fn has_unified_registers(self) -> bool {
        self.major == 9 && (self.minor >= 4 || self.stepping == 10)
    }

    /// What a wave with these takes of its register file. In a shared one, the AGPRs begin at a multiple of 4.
    pub fn vector_registers(self, vgprs: u32, agprs: u32) -> u32 {
        match self.has_unified_registers() && agprs > 0 {
            true => vgprs.div_ceil(4).saturating_mul(4).saturating_add(agprs),
            false => vgprs.max(agprs),
        }
    }

    /// A descriptor states vector registers in multiples of this.
    pub(crate) fn register_granule(self, wave_size: u32) -> u32 {
        let of_wave64 = if (self.major, self.minor) >= (12, 5) {
            8
        } else {
            4
        };
        if self.has_unified_registers() || wave_size == 32 {
            2 * of_wave64
        } else {
            of_wave64
        }
    }

    /// The hardware gives a workgroup its LDS in multiples of this many bytes.
    pub(crate) fn lds_granule(self) -> u32 {
        match (self.major, self.minor) {
            (9, 5) => 1280,
            (9, _) | (10, ..3) => 512,
            // A multiple of each size that LLVM has had for it.
            (12, 5..) => 2048,
            _ => 1024,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_into_major_minor_and_stepping() {
        let parts = |name| Arch::parse(name).map(|arch| (arch.major, arch.minor, arch.stepping));
        assert_eq!(parts("gfx90a:xnack-"), Some((9, 0, 10)));
        assert_eq!(parts("gfx1201"), Some((12, 0, 1)));
        assert_eq!(parts("gfx1250-strict:xnack+"), Some((12, 5, 0)));
        assert_eq!(parts("gfx12-5-generic"), Some((12, 5, 0)));
        assert_eq!(
            [parts("gfx11-7-generic"), parts("gfx1171")],
            [Some((11, 7, 0)), Some((11, 7, 1))]
        );
        assert_eq!(
            [
                parts("gfx9"),
                parts("gfx90"),
                parts("sm_90"),
                parts("gfx9é")
            ],
            [None; 4]
        );
    }
}
