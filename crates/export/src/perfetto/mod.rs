//! `-f pftrace`: a Perfetto trace, written as it goes.

mod level;
mod proto;
mod samples;
mod writer;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use level::Level;
use proto::{Event, Track};
use rustc_hash::FxHashMap;
use shard::{Domain, EventKind, MarkerKind, NodeId, ScratchOperation, StreamId};
use writer::{Argument, Writer};

use crate::files::Kind;
use crate::host::Host;
use crate::metrics::Measured;
use crate::row::{Exporter, Row, Scope, Traced};
use crate::staging::{Draft, Staging};
use crate::{Group, Kernel, Sampled};

/// Calls with one of these in their names may put work on a GPU, so an arrow can start there.
const LAUNCHING: [&str; 7] = [
    "Launch",
    "Memcpy",
    "Memset",
    "StreamW",
    "GraphUpload",
    "async_copy",
    "add_write_index",
];
/// Scratch memory of the second kind, which a queue can have beside its main one.
const ALTERNATE_SCRATCH: u32 = 2;

/// Slices that need not nest.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Line {
    Stream(NodeId, StreamId),
    Queue(NodeId, u64),
    Copies(StreamId),
    Ranges,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Bytes {
    Allocated,
    Scratch,
    Copied,
}

/// The tracks of one process.
#[derive(Default)]
struct Tracks {
    process: u64,
    /// Each line's tracks, with the end of the last slice on each. Slices that overlap go on different ones.
    lines: FxHashMap<Line, Vec<(u64, u64)>>,
    counters: FxHashMap<(NodeId, usize), u64>,
    /// Where each track of intervals has come to.
    reached: BTreeMap<u64, u64>,
    levels: BTreeMap<(Bytes, NodeId), Level>,
    /// What has not been freed, since a free has no size.
    held: FxHashMap<(bool, u64), (NodeId, u64)>,
    scratch: FxHashMap<(Option<u64>, u32), u64>,
    launches: FxHashMap<(u32, u32), bool>,
}

pub struct Perfetto {
    writer: Writer,
    by_queue: bool,
    tracks: Tracks,
    /// Those of all processes and threads, by their ids in the trace. A process's thread id is 0.
    known: FxHashMap<[u64; 2], u64>,
}

fn process_name(program: &str, rank: Option<u32>, host: &str) -> String {
    format!(
        "{}{program} on {host}",
        rank.map(|rank| format!("rank {rank}: "))
            .unwrap_or_default()
    )
}

fn device(scope: &Scope<'_>, node: Option<NodeId>) -> String {
    scope.agent(node).map_or(String::new(), |(agent, _)| {
        format!(
            "{} {}",
            if agent.is_gpu { "GPU" } else { "CPU" },
            agent.type_index
        )
    })
}

/// An arrow to a kernel or copy, where the call that launched it is in the trace.
fn flow(scope: &Scope<'_>, correlation_id: u64) -> Option<u64> {
    let domains = &scope.member.request.domains;
    (domains.contains(&Domain::HipRuntime) || domains.contains(&Domain::HsaCore))
        .then_some(correlation_id)
}

impl Perfetto {
    pub fn new(staging: &Staging, by_queue: bool) -> Result<Self> {
        Ok(Self {
            writer: Writer::new(staging.draft(Kind::Perfetto)?),
            by_queue,
            tracks: Tracks::default(),
            known: FxHashMap::default(),
        })
    }

    fn thread(&mut self, scope: &Scope<'_>, thread: u32) -> u64 {
        let [pid, tid] = [scope.pid(), thread].map(|id| u64::from(id) + scope.id_offset);
        *self.known.entry([pid, tid]).or_insert_with(|| {
            let thread = proto::Thread {
                pid: Some(pid as i32),
                tid: Some(tid as i64),
                name: scope.definitions.threads.get(&thread).cloned(),
            };
            self.writer.track(Track {
                thread: Some(thread),
                parent: Some(self.tracks.process),
                ..Track::default()
            })
        })
    }

    fn line(&mut self, scope: &Scope<'_>, line: Line, [start, end]: [u64; 2]) -> u64 {
        let tracks = self.tracks.lines.entry(line).or_default();
        if let Some((track, busy_until)) = tracks
            .iter_mut()
            .find(|(_, busy_until)| *busy_until <= start)
        {
            *busy_until = end;
            return *track;
        }
        let name = match line {
            Line::Stream(node, stream) => {
                format!("{} stream {}", device(scope, Some(node)), stream.0)
            }
            Line::Queue(node, queue) => format!("{} queue {queue}", device(scope, Some(node))),
            Line::Copies(stream) => format!("Copies on stream {}", stream.0),
            Line::Ranges => "ROCTx ranges".to_owned(),
        };
        let track = self.writer.track(Track {
            name: Some(name),
            parent: Some(self.tracks.process),
            ..Track::default()
        });
        tracks.push((track, end));
        track
    }

    fn counter(&mut self, scope: &Scope<'_>, node: NodeId, counter: &Measured<'_>) -> u64 {
        *self
            .tracks
            .counters
            .entry((node, counter.column))
            .or_insert_with(|| {
                self.writer.track(Track {
                    name: Some(format!("{} {}", device(scope, Some(node)), counter.name)),
                    counter: Some(proto::Counter::default()),
                    parent: Some(self.tracks.process),
                    ..Track::default()
                })
            })
    }

    fn change(
        &mut self,
        scope: &Scope<'_>,
        (kind, node): (Bytes, NodeId),
        changes: [(u64, i128); 2],
    ) {
        let level = self.tracks.levels.entry((kind, node)).or_insert_with(|| {
            let what = match kind {
                Bytes::Allocated => "allocated memory",
                Bytes::Scratch => "scratch memory",
                Bytes::Copied => "bytes being copied in",
            };
            let (name, counter) = (
                Some(format!("{} {what}", device(scope, Some(node)))),
                Some(proto::Counter {
                    unit: proto::UNIT_BYTES,
                }),
            );
            Level::new(self.writer.track(Track {
                name,
                counter,
                parent: Some(self.tracks.process),
                ..Track::default()
            }))
        });
        changes
            .into_iter()
            .for_each(|(time, by)| level.change(&mut self.writer, time, by));
    }

    fn follow_bytes(&mut self, traced: &Traced<'_>, [start, end]: [u64; 2]) {
        let step = |by: i128| [(start, 0), (end, by)];
        let change = match traced.event.what {
            EventKind::Copy {
                destination, bytes, ..
            } => destination.node.map(|node| {
                (
                    (Bytes::Copied, node),
                    [(start, bytes.into()), (end, -i128::from(bytes))],
                )
            }),
            EventKind::Allocation {
                is_free: true,
                is_virtual,
                place,
                ..
            } => self
                .tracks
                .held
                .remove(&(is_virtual, place.address))
                .map(|(node, bytes)| ((Bytes::Allocated, node), step(-i128::from(bytes)))),
            EventKind::Allocation {
                is_virtual,
                place,
                bytes,
                ..
            } => place.node.map(|node| {
                self.tracks
                    .held
                    .insert((is_virtual, place.address), (node, bytes));
                ((Bytes::Allocated, node), step(bytes.into()))
            }),
            EventKind::Scratch {
                operation,
                node,
                flags,
                bytes,
                ..
            } => {
                // A queue's new scratch memory replaces what it had.
                let now = if operation == ScratchOperation::Allocate {
                    bytes
                } else {
                    0
                };
                let before = self
                    .tracks
                    .scratch
                    .insert((traced.queue_id, flags & ALTERNATE_SCRATCH), now)
                    .unwrap_or(0);
                node.filter(|_| now != before).map(|node| {
                    (
                        (Bytes::Scratch, node),
                        step(i128::from(now) - i128::from(before)),
                    )
                })
            }
            EventKind::Call { .. } | EventKind::Marker { .. } => None,
        };
        if let Some((level, changes)) = change {
            self.change(traced.scope, level, changes);
        }
    }
}

impl Exporter for Perfetto {
    fn begin(&mut self, scope: &Scope<'_>) -> Result<()> {
        let program = scope
            .process()
            .and_then(|process| Path::new(&process.program).file_name())
            .unwrap_or_default();
        let name = process_name(
            &program.to_string_lossy(),
            scope.member.rank().map(|rank| rank.index),
            scope.member.hostname(),
        );
        let pid = u64::from(scope.pid()) + scope.id_offset;
        let process = proto::Process {
            pid: Some(pid as i32),
            name,
        };
        self.writer.forget_keys();
        self.tracks = Tracks {
            process: self.writer.track(Track {
                process: Some(process),
                ..Track::default()
            }),
            ..Tracks::default()
        };
        self.known.insert([pid, 0], self.tracks.process);
        Ok(())
    }

    fn row(&mut self, row: &Row<'_>) -> Result<()> {
        use Argument::*;
        let (queued, times, registers) = (
            row.queued,
            [row.ended.start.0, row.ended.end().0],
            row.kernel.registers,
        );
        let line = match queued.stream.filter(|_| !self.by_queue) {
            Some(stream) => Line::Stream(queued.node, stream),
            None => Line::Queue(queued.node, row.queue_id),
        };
        let mut arguments = Vec::with_capacity(23 + row.counters.len());
        arguments.extend(
            [
                corr_id.of(Some(row.correlation_id)),
                dispatch_id.of(Some(row.dispatch_id)),
                kernel_id.of(Some(row.kernel.id as u64)),
                agent.of(row.agent.map(|(it, _)| it.logical_node)),
                queue.of(Some(row.queue_id)),
                stream_ID.of(queued.stream.map(|stream| stream.0)),
                VGPR_Count.of(registers.map(|it| it.vgprs)),
                Accum_VGPR_Count.of(registers.map(|it| it.agprs)),
                SGPR_Count.of(registers.map(|it| it.sgprs)),
                LDS_Block_Size.of(row.kernel.lds_block_bytes()),
                Dynamic_LDS_Bytes.of(row.dynamic_lds_bytes()),
                Scratch_Size.of(Some(queued.scratch_bytes)),
                grid_size.of(Some(queued.grid.into_iter().fold(1, u64::saturating_mul))),
                workgroup_size.of(Some(
                    queued.workgroup.into_iter().fold(1, u32::saturating_mul),
                )),
            ]
            .into_iter()
            .flatten(),
        );
        arguments.extend(
            [workgroup_x, workgroup_y, workgroup_z]
                .iter()
                .zip(queued.workgroup)
                .filter_map(|(name, size)| name.of(Some(size))),
        );
        arguments.extend(
            [grid_x, grid_y, grid_z]
                .iter()
                .zip(queued.grid)
                .filter_map(|(name, size)| name.of(Some(size))),
        );
        for (counter, value) in row
            .counters
            .iter()
            .filter_map(|counter| Some((counter, counter.value.real()?)))
        {
            arguments.push(proto::Argument {
                name_id: self.writer.counter_name(counter.column, counter.name),
                whole: None,
                real: Some(value),
            });
            let track = self.counter(row.scope, queued.node, counter);
            self.writer.value(track, times[0], value);
            self.writer.value(track, times[1], 0.0);
        }
        let (track, named) = (
            self.line(row.scope, line, times),
            self.writer
                .named(Group::Kernel, Some(row.name_key()), row.name()),
        );
        self.writer.slice(
            times,
            Event {
                track,
                arguments,
                flow: flow(row.scope, row.correlation_id),
                ..named
            },
        );
        self.writer.flush_if_full()
    }

    fn event(&mut self, traced: &Traced<'_>) -> Result<()> {
        use Argument::*;
        let (scope, times) = (traced.scope, [traced.event.start.0, traced.event.end().0]);
        let mut event = self
            .writer
            .named(traced.kind.group, traced.name_key(), traced.name());
        let number = |node| scope.agent(node).map(|(it, _)| it.logical_node);
        event
            .arguments
            .extend(corr_id.of(Some(traced.correlation_id)));
        let mut line = None;
        match traced.event.what {
            EventKind::Call { .. } => {
                let launches = || {
                    LAUNCHING
                        .iter()
                        .any(|part| traced.operation_name.contains(part))
                };
                event.flow = self
                    .tracks
                    .launches
                    .entry((traced.kind.number, traced.operation))
                    .or_insert_with(launches)
                    .then_some(traced.correlation_id);
            }
            EventKind::Marker { kind, .. } => {
                line = (kind == MarkerKind::ProcessRange).then_some(Line::Ranges)
            }
            EventKind::Copy {
                source,
                destination,
                bytes,
                stream,
            } => {
                event.arguments.extend(
                    [
                        src_agent.of(number(source.node)),
                        dst_agent.of(number(destination.node)),
                        copy_bytes.of(Some(bytes)),
                    ]
                    .into_iter()
                    .flatten(),
                );
                (event.flow, line) = (
                    flow(scope, traced.correlation_id),
                    Some(Line::Copies(stream.unwrap_or_default())),
                );
            }
            EventKind::Allocation { place, bytes, .. } => {
                event.arguments.extend(
                    [
                        // TraceLens takes whatever has an `agent` for a kernel.
                        owner_agent.of(number(place.node)),
                        allocation_size.of(Some(bytes)),
                        address.of(Some(place.address)),
                    ]
                    .into_iter()
                    .flatten(),
                );
            }
            EventKind::Scratch { node, bytes, .. } => {
                event.arguments.extend(
                    [
                        owner_agent.of(number(node)),
                        allocation_size.of(Some(bytes)),
                        queue.of(traced.queue_id),
                    ]
                    .into_iter()
                    .flatten(),
                );
            }
        }
        event.track = match line {
            Some(line) => self.line(scope, line, times),
            None => self.thread(scope, traced.event.thread),
        };
        match traced.event.what {
            EventKind::Marker {
                kind: MarkerKind::Mark,
                ..
            } => self.writer.event(
                times[0],
                Event {
                    kind: proto::INSTANT,
                    ..event
                },
            ),
            _ => self.writer.slice(times, event),
        }
        self.follow_bytes(traced, times);
        self.writer.flush_if_full()
    }

    fn interval(&mut self, sampled: &Sampled<'_>) -> Result<()> {
        for (counter, value) in sampled
            .counters
            .iter()
            .filter_map(|it| Some((it, it.value.real()?)))
        {
            let track = self.counter(sampled.scope, sampled.node, counter);
            if let Some(gap) = self
                .tracks
                .reached
                .insert(track, sampled.end)
                .filter(|end| *end != sampled.start)
            {
                self.writer.value(track, gap, 0.0);
            }
            self.writer.value(track, sampled.start, value);
        }
        self.writer.flush_if_full()
    }

    fn end(&mut self, _: &Scope<'_>, _: &[Kernel]) -> Result<()> {
        self.tracks
            .reached
            .iter()
            .for_each(|(track, end)| self.writer.value(*track, *end, 0.0));
        std::mem::take(&mut self.tracks.levels)
            .into_values()
            .for_each(|level| level.finish(&mut self.writer));
        self.writer.flush_if_full()
    }

    fn host(&mut self, host: &Host<'_>) -> Result<()> {
        samples::write(&mut self.writer, &mut self.known, host)
    }

    fn finish(self: Box<Self>) -> Result<Vec<Draft>> {
        Ok(vec![self.writer.finish()?])
    }
}
