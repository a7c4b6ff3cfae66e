//! The traces of calls, markers, copies and allocations. As with rocprofv3, a trace with no rows
//! has no file.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::Result;
use recording::{Span, TraceGroup};
use shard::EventKind;

use super::table::{Cell, Table};
use crate::drafts::{Draft, Drafts};

fn columns(kind: &EventKind) -> &'static str {
    match kind {
        EventKind::Copy { .. } => {
            "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id Correlation_Id \
             Start_Timestamp End_Timestamp Process_Id Rank Hostname Bytes"
        }
        EventKind::Allocation { .. } => {
            "Kind Operation Agent_Id Allocation_Size Address Correlation_Id Start_Timestamp \
             End_Timestamp Process_Id Rank Hostname"
        }
        EventKind::Scratch { .. } => {
            "Kind Operation Agent_Id Queue_Id Thread_Id Alloc_Flags Start_Timestamp End_Timestamp \
             Allocation_Size Process_Id Rank Hostname"
        }
        EventKind::Call { .. } | EventKind::Marker { .. } => {
            "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp \
             Rank Hostname"
        }
    }
}

pub struct SpanFiles<'a> {
    drafts: &'a Drafts<'a>,
    tables: BTreeMap<TraceGroup, Table>,
}

impl<'a> SpanFiles<'a> {
    pub fn new(drafts: &'a Drafts) -> Self {
        Self {
            drafts,
            tables: BTreeMap::new(),
        }
    }

    fn table(&mut self, span: &Span<'_>) -> Result<&mut Table> {
        let group = span.kind.group;
        Ok(match self.tables.entry(group) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let draft = self.drafts.create(group.facts().trace)?;
                entry.insert(Table::new(draft, columns(&span.event.what).split(' '))?)
            }
        })
    }

    pub fn write(&mut self, span: &Span<'_>) -> Result<()> {
        let table = self.table(span)?;
        let process = span.process;
        let kind = span.kind.name.into();
        let name = span.name().into();
        let correlation = span.correlation_id.into();
        let thread = span.event.thread.into();
        let start = span.start().into();
        let end = span.end().into();
        let pid = process.record.map(|record| record.pid).into();
        let rank = process.rank.into();
        let host = process.record.map(|record| record.hostname.as_str()).into();
        let agent = |node| Cell::Text(process.agent(node).map_or("", |device| &device.id_in_files));
        match span.event.what {
            EventKind::Copy {
                source,
                destination,
                bytes,
                stream,
                ..
            } => {
                let stream = stream.map(|stream| stream.0).into();
                table.row([
                    kind,
                    name,
                    stream,
                    agent(source.node),
                    agent(destination.node),
                    correlation,
                    start,
                    end,
                    pid,
                    rank,
                    host,
                    bytes.into(),
                ])
            }
            EventKind::Allocation { place, bytes, .. } => {
                let address = format!("{:#018x}", place.address);
                table.row([
                    kind,
                    name,
                    agent(place.node),
                    bytes.into(),
                    Cell::Text(&address),
                    correlation,
                    start,
                    end,
                    pid,
                    rank,
                    host,
                ])
            }
            EventKind::Scratch {
                node, flags, bytes, ..
            } => table.row([
                kind,
                name,
                agent(node),
                span.queue_id.into(),
                thread,
                flags.into(),
                start,
                end,
                bytes.into(),
                pid,
                rank,
                host,
            ]),
            EventKind::Call { .. } | EventKind::Marker { .. } => {
                table.row([kind, name, pid, thread, correlation, start, end, rank, host])
            }
        }
    }

    pub fn finish(self) -> Result<Vec<Draft>> {
        self.tables.into_values().map(Table::finish).collect()
    }
}
