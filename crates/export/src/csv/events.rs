//! The traces of calls, markers, copies and allocations. As with rocprofv3, one with no rows has no file.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::Result;
use shard::EventKind;

use super::table::{Cell, Table};
use crate::Group;
use crate::row::{Exporter, Traced};
use crate::staging::{Draft, Staging};

fn columns(group: Group) -> &'static str {
    match group {
        Group::Copy => {
            "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id Correlation_Id Start_Timestamp End_Timestamp Process_Id Rank Hostname Bytes"
        }
        Group::Allocation => {
            "Kind Operation Agent_Id Allocation_Size Address Correlation_Id Start_Timestamp End_Timestamp Process_Id Rank Hostname"
        }
        Group::Scratch => {
            "Kind Operation Agent_Id Queue_Id Thread_Id Alloc_Flags Start_Timestamp End_Timestamp Allocation_Size Process_Id Rank Hostname"
        }
        _ => {
            "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp Rank Hostname"
        }
    }
}

pub struct EventFiles<'a> {
    staging: &'a Staging<'a>,
    tables: BTreeMap<Group, Table>,
}

impl<'a> EventFiles<'a> {
    pub fn new(staging: &'a Staging) -> Self {
        Self {
            staging,
            tables: BTreeMap::new(),
        }
    }
}

impl Exporter for EventFiles<'_> {
    fn event(&mut self, traced: &Traced<'_>) -> Result<()> {
        let Traced { scope, event, .. } = traced;
        let group = traced.kind.group;
        let table = match self.tables.entry(group) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Table::new(
                self.staging.draft(group.about().trace)?,
                columns(group).split(' '),
            )?),
        };
        let (kind, name, correlation) = (
            traced.kind.name.into(),
            traced.name().into(),
            traced.correlation_id.into(),
        );
        let (thread, start, end) = (
            event.thread.into(),
            event.start.0.into(),
            event.end().0.into(),
        );
        let (pid, rank, host) = (
            scope.process().map(|process| process.pid).into(),
            scope.member.rank().map(|rank| rank.index).into(),
            scope
                .process()
                .map(|process| process.hostname.as_str())
                .into(),
        );
        let agent = |node| Cell::Text(scope.agent(node).map_or("", |(_, label)| label));
        match event.what {
            EventKind::Copy {
                source,
                destination,
                bytes,
                stream,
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
                traced.queue_id.into(),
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

    fn finish(self: Box<Self>) -> Result<Vec<Draft>> {
        self.tables.into_values().map(Table::finish).collect()
    }
}
