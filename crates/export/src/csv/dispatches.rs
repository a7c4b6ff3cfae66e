//! The files with rows for dispatches and their counters.

use anyhow::Result;
use counters::Position;
use rustc_hash::FxHashMap;
use shard::{DispatchId, Queued};

use super::table::{Cell, Lines, Table};
use crate::Value;
use crate::files;
use crate::row::{Exporter, Row, Scope};
use crate::staging::{Draft, Staging};

/// A counter's value, or that of one of its instances.
#[derive(Clone, Copy)]
struct Counter<'a> {
    name: &'a str,
    value: Value,
    instance: Option<(u64, &'a Position)>,
}

impl Counter<'_> {
    fn along(self, axis: usize) -> Option<u32> {
        self.instance?.1[axis]
    }
}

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

            #[inline(always)]
            fn cell<'a>(self, $row: &Row<'a>, $counter: Option<Counter<'a>>) -> Cell<'a> {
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
    Correlation_Id => row.correlation_id,
    Kernel_Id => row.kernel.id as u64,
    Kernel_Name => row.name(),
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
    DurationNs => row.ended.nanoseconds,
    Counter_Name => counter.map(|counter| counter.name),
    Counter_Value => counter.map(|counter| Cell::Fixed(counter.value)),
    Instance => counter.and_then(|counter| Some(counter.instance?.0)),
    Dimension_XCC => counter.and_then(|counter| counter.along(0)),
    Dimension_AID => counter.and_then(|counter| counter.along(1)),
    Dimension_Shader_Engine => counter.and_then(|counter| counter.along(2)),
    Dimension_Shader_Array => counter.and_then(|counter| counter.along(3)),
    Dimension_WGP => counter.and_then(|counter| counter.along(4)),
    Dimension_Instance => counter.and_then(|counter| counter.along(5)),
    Process_Id => row.scope.process().map(|process| process.pid),
    Rank => row.scope.process().and_then(|process| process.rank).map(|rank| rank.index),
    Hostname => row.scope.process().map(|process| process.hostname.as_str()),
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

#[rustfmt::skip]
const COUNTERS: &[Column] = &[
    Correlation_Id, Dispatch_Id, Agent_Id, Queue_Id, Process_Id, Thread_Id, Grid_Size, Kernel_Id, Kernel_Name,
    Workgroup_Size, LDS_Block_Size, Scratch_Size, VGPR_Count, Accum_VGPR_Count, SGPR_Count,
    Start_Timestamp, End_Timestamp, Rank, Hostname, Gpu_Pci, Static_LDS_Bytes, Dynamic_LDS_Bytes, DurationNs,
];

#[rustfmt::skip]
const COUNTER_INSTANCES: &[Column] = &[
    Dispatch_Id, Agent_Id, Kernel_Id, Kernel_Name, Counter_Name, Instance, Dimension_XCC, Dimension_AID,
    Dimension_Shader_Engine, Dimension_Shader_Array, Dimension_WGP, Dimension_Instance, Counter_Value,
    Process_Id, Rank, Hostname, Gpu_Pci,
];

/// What has a row.
enum Unit {
    Dispatch,
    Counter,
    Instance,
    /// A counted dispatch, with this many counters' cells.
    Counted(usize),
}

/// For each way that a process launches kernels, the text around the ids and times of its rows in the trace.
#[derive(Default)]
struct Repeated(FxHashMap<Queued, [Lines; 3]>);

impl Repeated {
    const MOST: usize = 1024;
    const LONGEST_NAME: usize = 4096;

    fn write(&mut self, row: &Row<'_>, table: &mut Table) -> Result<()> {
        if self.0.len() == Self::MOST || row.name().len() > Self::LONGEST_NAME {
            self.0.clear();
        }
        let launch = Queued {
            dispatch: DispatchId(0),
            correlation: 0,
            ..*row.queued
        };
        let [before, between, after] = self.0.entry(launch).or_insert_with(|| {
            [&KERNEL_TRACE[..5], &KERNEL_TRACE[6..8], &KERNEL_TRACE[11..]].map(|columns| {
                let mut text = Lines::new(table.lines.is_raw);
                columns
                    .iter()
                    .for_each(|column| text.cell(column.cell(row, None)));
                text
            })
        });
        let lines = &mut table.lines;
        lines.extend(before);
        lines.cell(Dispatch_Id.cell(row, None));
        lines.extend(between);
        [Correlation_Id, Start_Timestamp, End_Timestamp]
            .into_iter()
            .for_each(|column| lines.cell(column.cell(row, None)));
        lines.extend(after);
        lines.end_row();
        table.flush_if_full()
    }
}

pub struct DispatchFile {
    table: Table,
    columns: &'static [Column],
    unit: Unit,
    repeated: Repeated,
}

impl DispatchFile {
    pub fn kernel_trace(staging: &Staging) -> Result<Self> {
        Self::new(
            staging.draft(files::Kind::KernelTrace)?,
            KERNEL_TRACE,
            &[],
            Unit::Dispatch,
        )
    }

    pub fn counter_collection(staging: &Staging) -> Result<Self> {
        Self::new(
            staging.draft(files::Kind::CounterCollection)?,
            COUNTER_COLLECTION,
            &[],
            Unit::Counter,
        )
    }

    pub fn counters(staging: &Staging, names: &[String]) -> Result<Self> {
        Self::new(
            staging.draft(files::Kind::Counters)?,
            COUNTERS,
            names,
            Unit::Counted(names.len()),
        )
    }

    pub fn counter_instances(staging: &Staging) -> Result<Self> {
        Self::new(
            staging.draft(files::Kind::CounterInstances)?,
            COUNTER_INSTANCES,
            &[],
            Unit::Instance,
        )
    }

    fn new(draft: Draft, columns: &'static [Column], more: &[String], unit: Unit) -> Result<Self> {
        let headers = columns
            .iter()
            .map(|column| column.header())
            .chain(more.iter().map(String::as_str));
        Ok(Self {
            table: Table::new(draft, headers)?,
            columns,
            unit,
            repeated: Repeated::default(),
        })
    }
}

impl Exporter for DispatchFile {
    fn begin(&mut self, _: &Scope<'_>) -> Result<()> {
        self.repeated.0.clear();
        Ok(())
    }

    fn row(&mut self, row: &Row<'_>) -> Result<()> {
        let cells = |counter| {
            self.columns
                .iter()
                .map(move |column| column.cell(row, counter))
        };
        match self.unit {
            Unit::Dispatch => self.repeated.write(row, &mut self.table),
            Unit::Counter => row.counters.iter().try_for_each(|it| {
                self.table.row(cells(Some(Counter {
                    name: it.name,
                    value: it.value,
                    instance: None,
                })))
            }),
            Unit::Instance => row.counters.iter().try_for_each(|it| {
                (0..)
                    .zip(it.instances())
                    .try_for_each(|(index, (position, value))| {
                        self.table.row(cells(Some(Counter {
                            name: it.name,
                            value,
                            instance: Some((index, position)),
                        })))
                    })
            }),
            Unit::Counted(_) if row.counters.is_empty() => Ok(()),
            Unit::Counted(count) => {
                let mut values = vec![Value::Undefined; count];
                row.counters
                    .iter()
                    .for_each(|counter| values[counter.column] = counter.value);
                self.table
                    .row(cells(None).chain(values.into_iter().map(Cell::from)))
            }
        }
    }

    fn finish(self: Box<Self>) -> Result<Vec<Draft>> {
        Ok(vec![self.table.finish()?])
    }
}
