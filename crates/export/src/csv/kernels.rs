//! `NAME_kernels.csv`: what each kernel takes of a compute unit, in each shape that it ran with.

use anyhow::Result;
use recording::files::FileKind;
use recording::{Kernel, KernelTotals, ShapeTotal};

use super::table::{Cell, Table};
use crate::drafts::{Draft, Drafts};

#[rustfmt::skip]
const COLUMNS: [&str; 20] = [
    "Kernel_Id", "Kernel_Name", "Code_Hash", "Arch", "Workgroup_Size", "Dynamic_LDS_Bytes", "Calls",
    "TotalDurationNs", "VGPRs", "AGPRs", "SGPRs", "VGPR_Spills", "SGPR_Spills", "Static_LDS_Bytes",
    "Scratch_Bytes", "Wave_Size", "Occupancy", "Max_Occupancy", "Limiter", "Next_Step",
];

/// `None` if no kernel ran.
pub fn write(drafts: &Drafts, totals: &KernelTotals) -> Result<Option<Draft>> {
    if totals.all().is_empty() {
        return Ok(None);
    }
    let mut table = Table::new(drafts.create(FileKind::Kernels)?, COLUMNS)?;
    for total in totals.by_id() {
        for (key, shape) in &total.shapes {
            write_row(&mut table, &total.kernel, *key, shape)?;
        }
    }
    table.finish().map(Some)
}

fn write_row(
    table: &mut Table,
    kernel: &Kernel,
    (workgroup_size, lds_bytes): (u32, u32),
    shape: &ShapeTotal,
) -> Result<()> {
    let registers = kernel.exact_registers();
    let metadata = kernel.metadata;
    let occupancy = kernel
        .needs(workgroup_size, lds_bytes)
        .and_then(|needs| needs.occupancy());
    let occupancy = occupancy.as_ref();
    let hash = (kernel.code_hash != 0).then(|| format!("{:016x}", kernel.code_hash));
    let limiter = occupancy.map(|occupancy| occupancy.limiter());
    let cells: [Cell; COLUMNS.len()] = [
        (kernel.id as u64).into(),
        kernel.name.as_str().into(),
        hash.as_deref().into(),
        shape.arch.as_deref().into(),
        workgroup_size.into(),
        kernel
            .static_lds_bytes
            .map(|fixed| lds_bytes.saturating_sub(fixed))
            .into(),
        shape.calls.into(),
        shape.nanoseconds.into(),
        registers.map(|registers| registers.vgprs).into(),
        registers.map(|registers| registers.agprs).into(),
        registers.map(|registers| registers.sgprs).into(),
        metadata.map(|metadata| metadata.vgpr_spills).into(),
        metadata.map(|metadata| metadata.sgpr_spills).into(),
        kernel.static_lds_bytes.into(),
        shape.scratch_bytes.into(),
        metadata.map(|metadata| metadata.wave_size).into(),
        occupancy.map(|occupancy| occupancy.waves).into(),
        occupancy.map(|occupancy| occupancy.most).into(),
        limiter.as_deref().into(),
        occupancy
            .and_then(|occupancy| occupancy.next_step.as_deref())
            .into(),
    ];
    table.row(cells)
}
