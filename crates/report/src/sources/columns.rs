//! Where a CSV file of dispatches has each fact, under any of the names that its column has had.

use std::ops::Range;

use anyhow::Result;

use super::sheet::Sheet;
use crate::profile::Dispatch;

type Column = Option<usize>;

/// The columns that say whose a row is.
pub struct Owner {
    pub host: Column,
    pub pid: Column,
    pub rank: Column,
}

impl Owner {
    pub fn of(sheet: &Sheet) -> Self {
        let [host, pid, rank] =
            ["Hostname", "Process_Id", "Rank"].map(|name| sheet.column(&[name]));
        Self { host, pid, rank }
    }
}

pub struct Columns {
    pub name: Column,
    pub owner: Owner,
    pub agent: Column,
    pub queue: Column,
    pub dispatch_id: Column,
    pub kernel_id: Column,
    pub vgprs: Column,
    pub agprs: Column,
    pub sgprs: Column,
    pub static_lds: Column,
    /// Of a file with a row for each counter of a dispatch.
    pub counter: Column,
    pub value: Column,
    /// The counters of our table that has a column for each.
    pub wide: Option<Range<usize>>,
    start: Column,
    end: Column,
    dynamic_lds: Column,
    scratch: Column,
    grid: [Column; 4],
    workgroup: [Column; 4],
}

impl Columns {
    pub fn of(sheet: &Sheet) -> Result<Self> {
        let named = |name: &str| sheet.column(&[name]);
        let sides =
            |start: &str| ["", "_X", "_Y", "_Z"].map(|axis| named(&format!("{start}{axis}")));
        Ok(Self {
            name: sheet.need("Kernel_Name")?,
            owner: Owner::of(sheet),
            agent: named("Agent_Id"),
            queue: named("Queue_Id"),
            dispatch_id: named("Dispatch_Id"),
            kernel_id: named("Kernel_Id"),
            vgprs: named("VGPR_Count"),
            agprs: named("Accum_VGPR_Count"),
            sgprs: named("SGPR_Count"),
            static_lds: sheet.column(&["Static_LDS_Bytes", "LDS_Block_Size", "Group_Segment_Size"]),
            counter: named("Counter_Name"),
            value: named("Counter_Value"),
            wide: named("DurationNs").map(|duration| duration + 1..sheet.headers.len()),
            start: named("Start_Timestamp"),
            end: named("End_Timestamp"),
            dynamic_lds: named("Dynamic_LDS_Bytes"),
            scratch: sheet.column(&["Scratch_Size", "Private_Segment_Size"]),
            grid: sides("Grid_Size"),
            workgroup: sides("Workgroup_Size"),
        })
    }

    /// The dispatch in the sheet's current row.
    pub fn dispatch(&self, sheet: &Sheet, kernel: usize, lane: usize) -> Result<Dispatch> {
        let (mut workgroups, mut workgroup_size) = (1u64, 1u32);
        for (items, size) in self.grid.into_iter().zip(self.workgroup) {
            let size = sheet.small(size)?.unwrap_or(1).max(1);
            let groups = sheet.whole(items)?.unwrap_or(1).div_ceil(size.into());
            workgroups = workgroups.saturating_mul(groups);
            workgroup_size = workgroup_size.saturating_mul(size);
        }
        let bytes = |column| sheet.small(column).map(|bytes| bytes.unwrap_or(0));
        Ok(Dispatch {
            thread: 0,
            kernel,
            lane,
            times: sheet.whole(self.start)?.zip(sheet.whole(self.end)?).map(Into::into),
            workgroups,
            workgroup_size,
            lds_bytes: bytes(self.static_lds)?.saturating_add(bytes(self.dynamic_lds)?),
            scratch_bytes: bytes(self.scratch)?,
        })
    }
}
