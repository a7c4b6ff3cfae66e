//! Sets of counters for common questions. Each fits one pass.

use crate::builtin::ARCHITECTURES;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Preset {
    Waves,
    Memory,
    Cache,
    Lds,
    Mfma,
}

impl Preset {
    /// Its counters on an architecture, separated by spaces. Empty where there are no presets.
    pub fn counters(self, arch: &str) -> String {
        let is_gfx90a = arch == "gfx90a";
        match self {
            _ if !ARCHITECTURES.contains(&arch) => String::new(),
            Self::Waves => "SQ_WAVES OccupancyPercent SQ_WAVE_CYCLES SQ_WAIT_ANY SQ_WAIT_INST_ANY SQ_ACTIVE_INST_ANY SQ_INSTS_VALU SQ_INSTS_SALU GRBM_GUI_ACTIVE".into(),
            Self::Memory => {
                // From gfx942 on, FETCH_SIZE and WRITE_SIZE need five of the four TCC slots between them.
                let writes = if is_gfx90a { "WRITE_SIZE" } else { "TCC_EA0_WRREQ_sum" };
                format!("FETCH_SIZE {writes} SQ_INSTS_VMEM_RD SQ_INSTS_VMEM_WR SQ_INSTS_SMEM TCP_TCC_READ_REQ_sum TCP_TCC_WRITE_REQ_sum")
            }
            Self::Cache => "L2CacheHit TCC_REQ_sum TCC_HIT_sum TCC_MISS_sum TCP_TOTAL_CACHE_ACCESSES_sum TCP_TCC_READ_REQ_sum TCP_TCC_WRITE_REQ_sum".into(),
            Self::Lds => "LdsBankConflict SQ_INSTS_LDS SQ_LDS_BANK_CONFLICT SQ_LDS_IDX_ACTIVE SQ_LDS_ADDR_CONFLICT SQ_WAIT_INST_LDS".into(),
            Self::Mfma => {
                let types = ["F16", "BF16", "F32", "F64", "I8", "F8"];
                let operations = types[..types.len() - usize::from(is_gfx90a)].iter().map(|name| format!(" SQ_INSTS_VALU_MFMA_MOPS_{name}"));
                format!("MfmaUtil SQ_INSTS_MFMA SQ_VALU_MFMA_BUSY_CYCLES{}", operations.collect::<String>())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Library, pack, slots};

    #[test]
    fn each_preset_resolves_and_fits_one_pass_on_each_architecture() {
        for arch in gpus::with_counter_table() {
            let catalog = Library::default().catalog(arch).unwrap();
            for preset in [
                Preset::Waves,
                Preset::Memory,
                Preset::Cache,
                Preset::Lds,
                Preset::Mfma,
            ] {
                let events: Vec<_> = preset
                    .counters(arch)
                    .split(' ')
                    .map(|name| catalog.resolve(name).unwrap().events)
                    .collect();
                assert_eq!(
                    pack(&Vec::from_iter(&events), slots).len(),
                    1,
                    "{preset:?} on {arch}"
                );
            }
        }
    }
}
