//! `-f rocpd`: one SQLite database for the whole recording.

mod catalog;
mod database;
pub mod import;
mod samples;
mod schema;

use anyhow::{Context, Result};
use catalog::Catalog;
use database::{Bulk, Database};
use rusqlite::params;
use rusqlite::types::Value;
use serde_json::json;
use shard::{EventKind, MarkerKind, ScratchOperation};

use crate::files::Kind;
use crate::groups::{DISPATCH, RecordKind};
use crate::host::Host;
use crate::row::{Exporter, NameKey, Row, Scope, Traced};
use crate::staging::{Draft, Staging};
use crate::{Kernel, Recording};

/// Keys for the strings that are no operation's or kernel's name.
const CATEGORY: u32 = u32::MAX;
const NO_LABEL: NameKey = NameKey::Kernel(0);

pub struct Rocpd<'a> {
    recording: &'a Recording,
    draft: Draft,
    database: Database,
    catalog: Catalog,
    events: i64,
    last_end: u64,
}

/// A UUID of version 7, from when and as which process the recording began.
fn guid(recording: &Recording) -> String {
    let first = recording
        .members
        .iter()
        .chain(&recording.hosts)
        .find_map(|member| member.process.as_ref());
    let (time, pid) = first.map_or((0, 0), |process| (process.started_unix, process.pid));
    let (milliseconds, rest) = (time / 1_000_000, time % 1_000_000);
    format!(
        "{:08x}-{:04x}-7{:03x}-8{:03x}-{pid:012x}",
        milliseconds >> 16,
        milliseconds & 0xffff,
        rest >> 12,
        rest & 0xfff
    )
}

impl<'a> Rocpd<'a> {
    pub fn new(staging: &Staging, recording: &'a Recording) -> Result<Self> {
        let draft = staging.draft(Kind::Rocpd)?;
        let database = Database::create(&staging.place_of(Kind::Rocpd), &guid(recording))
            .with_context(|| draft.cannot_write())?;
        Ok(Self {
            recording,
            draft,
            database,
            catalog: Catalog::default(),
            events: 0,
            last_end: 0,
        })
    }

    fn category(&mut self, kind: RecordKind) -> rusqlite::Result<i64> {
        self.catalog.string(
            &self.database,
            Some(NameKey::Operation(kind.number, CATEGORY)),
            kind.name,
        )
    }

    /// rocpd keeps a correlation id as the stack id, and an external one in its own place.
    fn add_event(
        &mut self,
        kind: RecordKind,
        correlation: u64,
        parent: u64,
        text: Option<&str>,
    ) -> rusqlite::Result<i64> {
        self.events += 1;
        let (id, category, correlation, parent) = (
            self.events,
            self.category(kind)?,
            correlation as i64,
            parent as i64,
        );
        let columns = "id, category_id, stack_id, parent_stack_id, correlation_id, extdata";
        match text {
            Some(text) => self.database.insert(
                "event",
                columns,
                params![
                    id,
                    category,
                    correlation,
                    parent,
                    0,
                    json!({"message": text}).to_string()
                ],
            ),
            None => self
                .database
                .add(Bulk::Event, [id, category, correlation, parent, 0])
                .map(|()| id),
        }
    }

    fn add_row(&mut self, row: &Row<'_>) -> rusqlite::Result<()> {
        let event = self.add_event(DISPATCH, row.correlation_id, row.correlation_id, None)?;
        let (catalog, database, queued) = (&mut self.catalog, &self.database, row.queued);
        let ([x, y, z], [columns, rows, layers]) = (
            queued.workgroup.map(i64::from),
            queued.grid.map(|size| size as i64),
        );
        let values = [
            row.dispatch_id as i64,
            catalog.process.node,
            catalog.process.id,
            catalog.thread(database, row.scope, queued.thread.unwrap_or(0))?,
            catalog.agent(Some(queued.node)).unwrap_or(0),
            catalog.kernel(database, row)?,
            row.dispatch_id as i64,
            catalog.queue(database, row.queue_id)?,
            catalog.stream(database, queued.stream)?,
            row.ended.start.0 as i64,
            row.ended.end().0 as i64,
            queued.scratch_bytes.into(),
            queued.lds_bytes.into(),
            x,
            y,
            z,
            columns,
            rows,
            layers,
            catalog.string(
                database,
                Some(row.label.map_or(NO_LABEL, |_| row.name_key())),
                row.label.unwrap_or_default(),
            )?,
            event,
        ];
        self.database.add(Bulk::Dispatch, values)?;
        for counter in row.counters {
            let id = self
                .catalog
                .counter(&self.database, self.recording, row, counter.column)?;
            for (_, value) in counter.instances() {
                self.database.add(
                    Bulk::CounterValue,
                    [Value::from(event), id.into(), value.real().into()],
                )?;
            }
        }
        Ok(())
    }

    fn add_traced(&mut self, traced: &Traced<'_>) -> rusqlite::Result<()> {
        let is_copy = matches!(traced.event.what, EventKind::Copy { .. });
        let event = self.add_event(
            traced.kind,
            traced.correlation_id,
            if is_copy {
                traced.correlation_id
            } else {
                traced.parent_id
            },
            traced.text,
        )?;
        let category = self.category(traced.kind)?;
        let (catalog, database) = (&mut self.catalog, &self.database);
        let (node, process, thread) = (
            catalog.process.node,
            catalog.process.id,
            catalog.thread(database, traced.scope, traced.event.thread)?,
        );
        let name = catalog.string(
            database,
            Some(NameKey::Operation(traced.kind.number, traced.operation)),
            traced.operation_name,
        )?;
        let (start, end) = (traced.event.start.0 as i64, traced.event.end().0 as i64);
        let memory = "nid, pid, tid, agent_id, type, level, start, end, address, size, queue_id, stream_id, event_id, extdata";
        match traced.event.what {
            EventKind::Marker {
                kind: MarkerKind::Mark,
                ..
            } => {
                let track = catalog.track(database, traced.event.thread, [thread, category])?;
                database.insert(
                    "sample",
                    "track_id, timestamp, event_id",
                    params![track, start, event],
                )?;
            }
            EventKind::Call { .. } | EventKind::Marker { .. } => self.database.add(
                Bulk::Region,
                [node, process, thread, start, end, name, event],
            )?,
            EventKind::Copy {
                source,
                destination,
                bytes,
                stream,
            } => {
                let columns = "nid, pid, tid, start, end, name_id, dst_agent_id, dst_address, src_agent_id, src_address, size, stream_id, event_id";
                let (stream, [to, from]) = (
                    catalog.stream(database, stream)?,
                    [destination, source]
                        .map(|place| (catalog.agent(place.node), place.address as i64)),
                );
                database.insert(
                    "memory_copy",
                    columns,
                    params![
                        node,
                        process,
                        thread,
                        start,
                        end,
                        name,
                        to.0,
                        to.1,
                        from.0,
                        from.1,
                        bytes as i64,
                        stream,
                        event
                    ],
                )?;
            }
            EventKind::Allocation {
                is_free,
                is_virtual,
                place,
                bytes,
                stream,
            } => {
                let (kind, level) = (
                    if is_free { "FREE" } else { "ALLOC" },
                    if is_virtual { "VIRTUAL" } else { "REAL" },
                );
                let (queue, stream, agent) = (
                    catalog.queue(database, 0)?,
                    catalog.stream(database, stream)?,
                    catalog.agent(place.node),
                );
                let values = params![
                    node,
                    process,
                    thread,
                    agent,
                    kind,
                    level,
                    start,
                    end,
                    place.address as i64,
                    bytes as i64,
                    queue,
                    stream,
                    event,
                    "{}"
                ];
                database.insert("memory_allocate", memory, values)?;
            }
            EventKind::Scratch {
                operation,
                node: gpu,
                flags,
                bytes,
                ..
            } => {
                let kind = match operation {
                    ScratchOperation::Allocate => "ALLOC",
                    ScratchOperation::Free => "FREE",
                    ScratchOperation::Reclaim => "RECLAIM",
                };
                let (queue, stream) = (
                    catalog.queue(database, traced.queue_id.unwrap_or(0))?,
                    catalog.stream(database, None)?,
                );
                let (agent, extra) = (catalog.agent(gpu), json!({"flags": flags}).to_string());
                database.insert(
                    "memory_allocate",
                    memory,
                    params![
                        node,
                        process,
                        thread,
                        agent,
                        kind,
                        "SCRATCH",
                        start,
                        end,
                        0,
                        bytes as i64,
                        queue,
                        stream,
                        event,
                        extra
                    ],
                )?;
            }
        }
        Ok(())
    }
}

impl Exporter for Rocpd<'_> {
    fn begin(&mut self, scope: &Scope<'_>) -> Result<()> {
        self.catalog
            .begin(&self.database, self.recording, scope)
            .with_context(|| self.draft.cannot_write())
    }

    fn row(&mut self, row: &Row<'_>) -> Result<()> {
        self.last_end = self.last_end.max(row.ended.end().0);
        self.add_row(row).with_context(|| self.draft.cannot_write())
    }

    fn event(&mut self, traced: &Traced<'_>) -> Result<()> {
        self.last_end = self.last_end.max(traced.event.end().0);
        self.add_traced(traced)
            .with_context(|| self.draft.cannot_write())
    }

    fn end(&mut self, _: &Scope<'_>, _: &[Kernel]) -> Result<()> {
        self.database
            .end_process(
                self.catalog.process.id,
                std::mem::take(&mut self.last_end) as i64,
            )
            .with_context(|| self.draft.cannot_write())
    }

    fn host(&mut self, host: &Host<'_>) -> Result<()> {
        self.add_host(host)
            .with_context(|| self.draft.cannot_write())
    }

    fn finish(self: Box<Self>) -> Result<Vec<Draft>> {
        self.database
            .close()
            .with_context(|| self.draft.cannot_write())?;
        Ok(vec![self.draft])
    }
}
