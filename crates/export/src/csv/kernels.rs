//! `NAME_kernels.csv`: what each kernel takes of a compute unit, as it was launched.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::table::{Cell, Table};
use crate::Kernel;
use crate::files::Kind;
use crate::row::{Exporter, Row, Scope};
use crate::staging::{Draft, Staging};

#[rustfmt::skip]
const COLUMNS: [&str; 20] = [
    "Kernel_Id", "Kernel_Name", "Code_Hash", "Arch", "Workgroup_Size", "Dynamic_LDS_Bytes", "Calls", "TotalDurationNs", "VGPRs",
    "AGPRs", "SGPRs", "VGPR_Spills", "SGPR_Spills", "Static_LDS_Bytes", "Scratch_Bytes", "Wave_Size", "Occupancy",
    "Max_Occupancy", "Limiter", "Next_Step",
];

#[derive(Default)]
struct Launches {
    arch: Option<String>,
    calls: u64,
    nanoseconds: u64,
    scratch_bytes: u32,
}

pub struct KernelFile<'a> {
    staging: &'a Staging<'a>,
    kernels: Vec<Kernel>,
    /// By kernel id, workgroup size, and static and dynamic LDS together.
    launches: FxHashMap<(usize, u32, u32), Launches>,
}

impl<'a> KernelFile<'a> {
    pub fn new(staging: &'a Staging) -> Self {
        Self {
            staging,
            kernels: Vec::new(),
            launches: FxHashMap::default(),
        }
    }
}

impl Exporter for KernelFile<'_> {
    fn row(&mut self, row: &Row<'_>) -> Result<()> {
        let first = || Launches {
            arch: row.agent.map(|(agent, _)| agent.name.clone()),
            ..Launches::default()
        };
        let launches = self
            .launches
            .entry((row.kernel.id, row.workgroup_size(), row.queued.lds_bytes))
            .or_insert_with(first);
        launches.calls += 1;
        launches.nanoseconds = launches.nanoseconds.saturating_add(row.ended.nanoseconds);
        launches.scratch_bytes = launches.scratch_bytes.max(row.queued.scratch_bytes);
        Ok(())
    }

    fn end(&mut self, _: &Scope<'_>, kernels: &[Kernel]) -> Result<()> {
        self.kernels
            .extend_from_slice(&kernels[self.kernels.len()..]);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Vec<Draft>> {
        if self.launches.is_empty() {
            return Ok(Vec::new());
        }
        let (mut table, mut launches) = (
            Table::new(self.staging.draft(Kind::Kernels)?, COLUMNS)?,
            Vec::from_iter(self.launches),
        );
        launches.sort_by_key(|(key, _)| *key);
        for ((id, workgroup, lds_bytes), launches) in launches {
            let kernel = &self.kernels[id - 1];
            let (registers, metadata) = (kernel.exact_registers(), kernel.metadata);
            let occupancy = kernel
                .needs(workgroup, lds_bytes)
                .and_then(|needs| needs.occupancy());
            let (hash, limiter) = (
                (kernel.code_hash != 0).then(|| format!("{:016x}", kernel.code_hash)),
                occupancy.as_ref().map(|it| it.limiter()),
            );
            let cells: [Cell; COLUMNS.len()] = [
                (id as u64).into(),
                kernel.name.as_str().into(),
                hash.as_deref().into(),
                launches.arch.as_deref().into(),
                workgroup.into(),
                kernel
                    .static_lds_bytes
                    .map(|fixed| lds_bytes.saturating_sub(fixed))
                    .into(),
                launches.calls.into(),
                launches.nanoseconds.into(),
                registers.map(|it| it.vgprs).into(),
                registers.map(|it| it.agprs).into(),
                registers.map(|it| it.sgprs).into(),
                metadata.map(|it| it.vgpr_spills).into(),
                metadata.map(|it| it.sgpr_spills).into(),
                kernel.static_lds_bytes.into(),
                launches.scratch_bytes.into(),
                metadata.map(|it| it.wave_size).into(),
                occupancy.as_ref().map(|it| it.waves).into(),
                occupancy.as_ref().map(|it| it.most).into(),
                limiter.as_deref().into(),
                occupancy
                    .as_ref()
                    .and_then(|it| it.next_step.as_deref())
                    .into(),
            ];
            table.row(cells)?;
        }
        Ok(vec![table.finish()?])
    }
}
