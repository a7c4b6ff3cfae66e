//! The smallest change to a kernel that lets more of its waves run.

use crate::needs::Needs;
use crate::vgpr_file::waves_that_fit;

/// Such as "8 fewer VGPRs gives 5 waves". Returns `None` if only another size of workgroup could
/// give more waves.
pub fn next_step(needs: &Needs) -> Option<String> {
    let goal = next_wave_count(needs)?;
    let [vgprs, agprs] = vector_registers_for(needs, goal);
    let sgprs_fit = |sgprs| Needs { sgprs, ..*needs }.waves_by_sgprs() >= goal;
    let lds_fits = |lds_bytes| {
        with_allocated_lds(Needs {
            lds_bytes,
            ..*needs
        })
        .waves_by_workgroups()
            >= goal
    };
    let lighter = Needs {
        vgprs,
        agprs,
        reserved_registers: 0,
        sgprs: largest_that_fits(needs.sgprs, sgprs_fit),
        lds_bytes: largest_that_fits(needs.lds_bytes, lds_fits),
        ..*needs
    };
    let savings = [
        (needs.vgprs - lighter.vgprs, "VGPR", "VGPRs"),
        (needs.agprs - lighter.agprs, "AGPR", "AGPRs"),
        (needs.sgprs - lighter.sgprs, "SGPR", "SGPRs"),
        (
            needs.lds_bytes - lighter.lds_bytes,
            "byte of LDS",
            "bytes of LDS",
        ),
    ];
    let mut changes: Vec<String> = savings
        .into_iter()
        .filter_map(|(saved, singular, plural)| match saved {
            0 => None,
            1 => Some(format!("1 fewer {singular}")),
            _ => Some(format!("{saved} fewer {plural}")),
        })
        .collect();
    let waves = with_allocated_lds(lighter)
        .waves()
        .min(needs.waves_by_reservation().max(goal));
    if needs.waves_by_reservation() < goal {
        changes.push(format!("a maximum of {waves} in amdgpu_waves_per_eu"));
    }
    (waves >= goal).then(|| format!("{} gives {waves} waves", changes.join(" and ")))
}

/// If the size of the workgroup is fixed, more waves help only when one more whole workgroup fits.
fn next_wave_count(needs: &Needs) -> Option<u32> {
    let [smallest, largest] = needs.workgroup;
    let simds = needs.compute_unit().simds;
    let workgroups = |waves: u32| waves * simds / needs.waves_in_workgroup(smallest);
    (needs.waves() + 1..=needs.most_waves())
        .find(|waves| smallest != largest || workgroups(*waves) > workgroups(needs.waves()))
}

/// The VGPRs and AGPRs that allow `waves`. AGPRs hold whole tiles of a matrix, so they stay as they
/// are unless more than half of the VGPRs would have to go.
fn vector_registers_for(needs: &Needs, waves: u32) -> [u32; 2] {
    let total = needs.vector_registers();
    let fits = |registers| waves_that_fit(needs.arch, needs.wave_size, registers) >= waves;
    let room = largest_that_fits(total, fits);
    if room == total || needs.agprs == 0 || !needs.arch.has_unified_registers() {
        return [needs.vgprs.min(room), needs.agprs.min(room)];
    }
    let vgprs_beside_all_agprs = room.saturating_sub(needs.agprs) / 4 * 4;
    if vgprs_beside_all_agprs > needs.vgprs / 2 {
        return [vgprs_beside_all_agprs, needs.agprs];
    }
    let in_proportion = u64::from(needs.vgprs) * u64::from(room) / u64::from(total);
    let vgprs = (in_proportion as u32)
        .next_multiple_of(4)
        .clamp(4, room.max(4));
    [
        vgprs.min(needs.vgprs),
        room.saturating_sub(vgprs).min(needs.agprs),
    ]
}

/// The compiler's occupancy does not round LDS up to the granule, but the hardware does.
fn with_allocated_lds(needs: Needs) -> Needs {
    let granule = needs.arch.facts().lds_granule;
    Needs {
        lds_bytes: needs.lds_bytes.div_ceil(granule).saturating_mul(granule),
        ..needs
    }
}

/// The largest amount up to `limit` that `fits`, by binary search.
fn largest_that_fits(limit: u32, fits: impl Fn(u32) -> bool) -> u32 {
    let mut found = 0;
    for bit in (0..u32::BITS).rev() {
        let amount = found | 1 << bit;
        if amount <= limit && fits(amount) {
            found = amount;
        }
    }
    found
}
