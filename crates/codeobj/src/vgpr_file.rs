//! How many waves fit into a SIMD's file of vector registers.

use gpus::Arch;

use crate::descriptor::Registers;

/// The waves that fit when each takes `registers`: at least one, and at most the SIMD's slots.
pub fn waves_that_fit(arch: Arch, wave_size: u32, registers: u32) -> u32 {
    let facts = arch.facts();
    // Half as many lanes leave room for twice as many registers.
    let scale = if wave_size == 32 { 2 } else { 1 };
    let allocated = registers
        .clamp(1, 1 << 16)
        .next_multiple_of(scale * facts.vgpr_granule);
    (scale * facts.vgpr_file / allocated).clamp(1, facts.waves_per_simd)
}

/// Whether the compiler allocated more than the `used` registers in order to keep waves out, as it
/// does for `amdgpu_waves_per_eu`. It then allocates just enough: one granule less lets a wave in.
pub fn is_reserved(arch: Arch, wave_size: u32, used: u32, allocated: Registers) -> bool {
    let total = arch.vector_registers(allocated.vgprs, allocated.agprs);
    let one_granule_less = total.saturating_sub(arch.descriptor_granule(wave_size));
    let waves = |registers| waves_that_fit(arch, wave_size, registers);
    one_granule_less >= used.max(1) && waves(one_granule_less) > waves(total)
}
