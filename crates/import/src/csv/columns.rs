//! Where a CSV file of dispatches has each fact, under any of the names that its column has had.

use std::ops::Range;

use shard::{DispatchId, KernelId, NodeId, QueueId, Queued};

use super::sheet::{Column, Sheet};
use crate::error::Result;

/// The columns that say whose a row is.
pub struct Owner {
    pub host: Column,
    pub pid: Column,
    pub rank: Column,
}

impl Owner {
    pub fn of(sheet: &Sheet) -> Self {
        let [host, pid, rank] =
            [&["Hostname"][..], &["Process_Id", "pid"], &["Rank"]].map(|names| sheet.column(names));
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
    /// The counter's name and value, in a file with a row for each counter of a dispatch.
    pub counter: Column,
    pub value: Column,
    /// The counters of a file that has a column for each.
    pub wide: Option<Range<usize>>,
    pub times: [Column; 2],
    dynamic_lds: Column,
    scratch: Column,
    /// By axis. A file that has only the product has that in the place of X.
    grid: [Column; 3],
    workgroup: [Column; 3],
}

impl Columns {
    /// Where a column has several names, the last is the first rocprof's.
    pub fn of(sheet: &Sheet) -> Result<Self> {
        let named = |name: &str| sheet.column(&[name]);
        let sides = |start: &str, old: &str| match ["X", "Y", "Z"]
            .map(|axis| named(&format!("{start}_{axis}")))
        {
            [None, None, None] => [sheet.column(&[start, old]), None, None],
            axes => axes,
        };
        let wide = match named("obj") {
            Some(last) => Some(last + 1..named("DispatchNs").unwrap_or(sheet.headers.len())),
            None => named("DurationNs").map(|duration| duration + 1..sheet.headers.len()),
        };
        Ok(Self {
            name: named("KernelName")
                .map_or_else(|| sheet.need("Kernel_Name"), |column| Ok(Some(column)))?,
            owner: Owner::of(sheet),
            agent: sheet.column(&["Agent_Id", "gpu-id"]),
            queue: sheet.column(&["Queue_Id", "queue-id"]),
            dispatch_id: sheet.column(&["Dispatch_Id", "Correlation_Id", "Index"]),
            kernel_id: named("Kernel_Id"),
            vgprs: sheet.column(&["VGPR_Count", "arch_vgpr", "vgpr"]),
            agprs: sheet.column(&["Accum_VGPR_Count", "accum_vgpr"]),
            sgprs: sheet.column(&["SGPR_Count", "sgpr"]),
            static_lds: sheet.column(&[
                "Static_LDS_Bytes",
                "LDS_Block_Size",
                "Group_Segment_Size",
                "lds",
            ]),
            counter: named("Counter_Name"),
            value: named("Counter_Value"),
            wide: wide.filter(|columns| !columns.is_empty()),
            times: [["Start_Timestamp", "BeginNs"], ["End_Timestamp", "EndNs"]]
                .map(|names| sheet.column(&names)),
            dynamic_lds: named("Dynamic_LDS_Bytes"),
            scratch: sheet.column(&["Scratch_Size", "Private_Segment_Size", "scr"]),
            grid: sides("Grid_Size", "grd"),
            workgroup: sides("Workgroup_Size", "wgr"),
        })
    }

    pub fn has_grid(&self) -> bool {
        self.grid != [None; 3]
    }

    /// The shape of the dispatch in the sheet's current row. Its ids are all 0.
    pub fn shape(&self, sheet: &Sheet) -> Result<Queued> {
        let size = |column| sheet.small(column).map(|size| size.unwrap_or(1).max(1));
        let items = |column| sheet.whole(column).map(|items| items.unwrap_or(1));
        let bytes = |column| sheet.small(column).map(|bytes| bytes.unwrap_or(0));
        let mut workgroup = [1; 3];
        let mut grid = [1; 3];
        for axis in 0..3 {
            workgroup[axis] = size(self.workgroup[axis])?;
            grid[axis] = items(self.grid[axis])?;
        }
        Ok(Queued {
            dispatch: DispatchId(0),
            kernel: KernelId(0),
            node: NodeId(0),
            queue: QueueId(0),
            stream: None,
            thread: None,
            grid,
            workgroup,
            lds_bytes: bytes(self.static_lds)?.saturating_add(bytes(self.dynamic_lds)?),
            scratch_bytes: bytes(self.scratch)?,
            correlation: 0,
            label: None,
        })
    }
}
