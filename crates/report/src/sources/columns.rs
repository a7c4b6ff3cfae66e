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
    /// Of a file with a row for each counter of a dispatch.
    pub counter: Column,
    pub value: Column,
    /// The counters of a file that has a column for each.
    pub wide: Option<Range<usize>>,
    pub times: [Column; 2],
    dynamic_lds: Column,
    scratch: Column,
    grid: [Column; 4],
    workgroup: [Column; 4],
}

impl Columns {
    /// The later names of a column are those of the first rocprof.
    pub fn of(sheet: &Sheet) -> Result<Self> {
        let named = |name: &str| sheet.column(&[name]);
        let sides = |start: &str, old: &str| {
            let [x, y, z] = ["X", "Y", "Z"].map(|axis| named(&format!("{start}_{axis}")));
            [sheet.column(&[start, old]), x, y, z]
        };
        let wide = match named("obj") {
            Some(last) => Some(last + 1..named("DispatchNs").unwrap_or(sheet.headers.len())),
            None => named("DurationNs").map(|duration| duration + 1..sheet.headers.len()),
        };
        Ok(Self {
            name: named("KernelName")
                .map_or_else(|| sheet.need("Kernel_Name"), |it| Ok(Some(it)))?,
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
                .map(|it| sheet.column(&it)),
            dynamic_lds: named("Dynamic_LDS_Bytes"),
            scratch: sheet.column(&["Scratch_Size", "Private_Segment_Size", "scr"]),
            grid: sides("Grid_Size", "grd"),
            workgroup: sides("Workgroup_Size", "wgr"),
        })
    }

    pub fn has_grid(&self) -> bool {
        self.grid != [None; 4]
    }

    /// The dispatch in the sheet's current row, without its times.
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
            times: None,
            workgroups,
            workgroup_size,
            lds_bytes: bytes(self.static_lds)?.saturating_add(bytes(self.dynamic_lds)?),
            scratch_bytes: bytes(self.scratch)?,
        })
    }
}
