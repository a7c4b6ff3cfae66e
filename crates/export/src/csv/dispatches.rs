//! `kernel_trace` and `counter_collection`, the two files with rows for dispatches.

use anyhow::Result;

use super::table::{Cell, Table};
use crate::files;
use crate::row::{Exporter, Row};
use crate::staging::{Draft, Staging};

/// Declares the columns, each with its header and its cell for a row and one of the row's counters.
macro_rules! columns {
    (|$row:ident, $counter:ident| $($name:ident => $cell:expr,)*) => {
        #[derive(Clone, Copy)]
        #[allow(non_camel_case_types, reason = "the variants are the files' headers")]
        enum Column { $($name,)* }

        impl Column {
            fn header(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)* }
            }

            fn cell<'a>(self, $row: &Row<'a>, $counter: Option<(&'a str, u64)>) -> Cell<'a> {
                match self { $(Self::$name => $cell.into(),)* }
            }
        }
    };
}

columns! { |row, counter|
    Kind => "KERNEL_DISPATCH",
    Agent_Id => row.agent.map(|(_, label)| label.as_str()),
    Queue_Id => row.queue_id,
    Stream_Id => row.queued.stream.map(|stream| stream.0),
    Thread_Id => row.queued.thread,
    Dispatch_Id => row.dispatch_id,
    Correlation_Id => row.correlation_id(),
    Kernel_Id => row.kernel.id as u64,
    Kernel_Name => row.kernel.name.as_str(),
    Start_Timestamp => row.ended.start.0,
    End_Timestamp => row.ended.end().0,
    LDS_Block_Size => row.kernel.lds_block_bytes(),
    Scratch_Size => row.queued.scratch_bytes,
    VGPR_Count => row.kernel.registers.map(|registers| registers.vgprs),
    Accum_VGPR_Count => row.kernel.registers.map(|registers| registers.agprs),
    SGPR_Count => row.kernel.registers.map(|registers| registers.sgprs),
    Workgroup_Size => row.queued.workgroup.into_iter().map(u64::from).try_fold(1, u64::checked_mul),
    Workgroup_Size_X => row.queued.workgroup[0],
    Workgroup_Size_Y => row.queued.workgroup[1],
    Workgroup_Size_Z => row.queued.workgroup[2],
    Grid_Size => row.queued.grid.into_iter().try_fold(1, u64::checked_mul),
    Grid_Size_X => row.queued.grid[0],
    Grid_Size_Y => row.queued.grid[1],
    Grid_Size_Z => row.queued.grid[2],
    Counter_Name => counter.map(|(name, _)| name),
    Counter_Value => counter.map(|(_, value)| Cell::Count(value)),
    Process_Id => row.process.map(|process| process.pid),
    Rank => row.process.and_then(|process| process.rank).map(|rank| rank.index),
    Hostname => row.process.map(|process| process.hostname.as_str()),
    Gpu_Pci => row.agent.and_then(|(agent, _)| agent.pci_address.as_deref()),
    Static_LDS_Bytes => row.kernel.static_lds_bytes,
    Dynamic_LDS_Bytes => row.dynamic_lds_bytes(),
}

use Column::*;

#[rustfmt::skip]
const KERNEL_TRACE: &[Column] = &[
    Kind, Agent_Id, Queue_Id, Stream_Id, Thread_Id, Dispatch_Id, Kernel_Id, Kernel_Name, Correlation_Id,
    Start_Timestamp, End_Timestamp, LDS_Block_Size, Scratch_Size, VGPR_Count, Accum_VGPR_Count, SGPR_Count,
    Workgroup_Size_X, Workgroup_Size_Y, Workgroup_Size_Z, Grid_Size_X, Grid_Size_Y, Grid_Size_Z,
    Process_Id, Rank, Hostname, Gpu_Pci, Static_LDS_Bytes, Dynamic_LDS_Bytes,
];

#[rustfmt::skip]
const COUNTER_COLLECTION: &[Column] = &[
    Correlation_Id, Dispatch_Id, Agent_Id, Queue_Id, Process_Id, Thread_Id, Grid_Size, Kernel_Id, Kernel_Name,
    Workgroup_Size, LDS_Block_Size, Scratch_Size, VGPR_Count, Accum_VGPR_Count, SGPR_Count, Counter_Name,
    Counter_Value, Start_Timestamp, End_Timestamp,
    Rank, Hostname, Gpu_Pci, Static_LDS_Bytes, Dynamic_LDS_Bytes,
];

pub struct DispatchFile {
    table: Table,
    columns: &'static [Column],
    row_per_counter: bool,
}

impl DispatchFile {
    pub fn kernel_trace(staging: &Staging) -> Result<Self> {
        Self::new(staging.draft(files::Kind::KernelTrace)?, KERNEL_TRACE, false)
    }

    pub fn counter_collection(staging: &Staging) -> Result<Self> {
        Self::new(staging.draft(files::Kind::CounterCollection)?, COUNTER_COLLECTION, true)
    }

    fn new(draft: Draft, columns: &'static [Column], row_per_counter: bool) -> Result<Self> {
        let table = Table::new(draft, columns.iter().map(|column| column.header()))?;
        Ok(Self { table, columns, row_per_counter })
    }

    pub fn finish(self) -> Result<Draft> {
        self.table.finish()
    }
}

impl Exporter for DispatchFile {
    fn row(&mut self, row: &Row<'_>) -> Result<()> {
        let mut write =
            |counter| self.table.row(self.columns.iter().map(|column| column.cell(row, counter)));
        if self.row_per_counter {
            row.counters.iter().copied().map(Some).try_for_each(write)
        } else {
            write(None)
        }
    }
}
