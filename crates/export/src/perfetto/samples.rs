//! CPU samples as Perfetto's own, and each thread's blocks as slices below it.

use anyhow::Result;
use rustc_hash::FxHashMap;
use shard::host::{Activity, StackId, TaskId};

use super::proto::{self, Event, Track};
use super::writer::Writer;
use crate::host::{Frame, Host, Thread};

/// What has been written of one host's stacks.
#[derive(Default)]
struct Shared<'a> {
    functions: FxHashMap<&'a str, u64>,
    sources: FxHashMap<&'a str, u64>,
    mappings: FxHashMap<&'a str, u64>,
    frames: FxHashMap<Frame<'a>, u64>,
    callstacks: FxHashMap<StackId, u64>,
    sites: FxHashMap<StackId, u64>,
}

impl<'a> Shared<'a> {
    fn frame(&mut self, writer: &mut Writer, frame: Frame<'a>) -> u64 {
        *self.frames.entry(frame).or_insert_with(|| {
            let function = *self
                .functions
                .entry(frame.function)
                .or_insert_with_key(|name| writer.intern(name, |all| &mut all.functions));
            let source = frame.source.map(|(file, _)| {
                *self
                    .sources
                    .entry(file)
                    .or_insert_with(|| writer.intern(file, |all| &mut all.source_paths))
            });
            let mapping = *self
                .mappings
                .entry(frame.module.unwrap_or_default())
                .or_insert_with_key(|path| {
                    let path =
                        writer.intern(path.trim_start_matches('/'), |all| &mut all.mapping_paths);
                    writer.share(|all, id| all.mappings.push(proto::Mapping { id, path }))
                });
            let (address, line) = (Some(frame.address), frame.source.map(|(_, line)| line));
            writer.share(|all, id| {
                all.frames.push(proto::Frame {
                    id,
                    function,
                    mapping,
                    address,
                    source,
                    line,
                })
            })
        })
    }

    fn callstack(&mut self, writer: &mut Writer, host: &'a Host<'_>, stack: StackId) -> u64 {
        self.callstacks.get(&stack).copied().unwrap_or_else(|| {
            let frames = host
                .stacks
                .frames(stack)
                .into_iter()
                .rev()
                .map(|frame| self.frame(writer, frame))
                .collect();
            *self.callstacks.entry(stack).or_insert(
                writer.share(|all, id| all.callstacks.push(proto::Callstack { id, frames })),
            )
        })
    }
}

fn ids(thread: &Thread) -> [u64; 2] {
    [thread.pid, thread.tid].map(|id| u64::from(id) + thread.id_offset)
}

/// `known` has the tracks of processes and threads so far, by their ids in the trace. A process's thread id is 0.
pub fn write(
    writer: &mut Writer,
    known: &mut FxHashMap<[u64; 2], u64>,
    host: &Host<'_>,
) -> Result<()> {
    for thread in host.threads.values() {
        let [pid, tid] = ids(thread);
        let process = *known.entry([pid, 0]).or_insert_with(|| {
            let name = super::process_name(
                host.process_of(thread).program(),
                thread.rank,
                host.member.hostname(),
            );
            writer.track(Track {
                process: Some(proto::Process {
                    pid: Some(pid as i32),
                    name,
                }),
                ..Track::default()
            })
        });
        known.entry([pid, tid]).or_insert_with(|| {
            let thread = proto::Thread {
                pid: Some(pid as i32),
                tid: Some(tid as i64),
                name: Some(thread.name.clone()),
            };
            writer.track(Track {
                thread: Some(thread),
                parent: Some(process),
                ..Track::default()
            })
        });
    }
    let (mut shared, mut tracks) = (
        Shared::default(),
        FxHashMap::<(TaskId, Activity), u64>::default(),
    );
    host.for_each_sample(|thread, sample| {
        let ([pid, tid], time) = (ids(thread), sample.time.0);
        let mut track = |writer: &mut Writer, name: &str| {
            let track = || Track {
                name: Some(name.to_owned()),
                parent: Some(known[&[pid, tid]]),
                ..Track::default()
            };
            *tracks
                .entry((sample.task, sample.activity))
                .or_insert_with(|| writer.track(track()))
        };
        let mut site = |writer: &mut Writer| {
            Some(*shared.sites.entry(sample.stack).or_insert_with(|| {
                writer.intern(&host.stacks.site(sample.stack), |all| &mut all.event_names)
            }))
        };
        match sample.activity {
            Activity::Running => {
                let callstack = shared.callstack(writer, host, sample.stack);
                writer.sample(
                    time,
                    proto::Sample {
                        pid: pid as u32,
                        tid: tid as u32,
                        callstack,
                    },
                );
            }
            Activity::Blocked => {
                let event = Event {
                    track: track(writer, "Off the CPU"),
                    name_id: site(writer),
                    ..Event::default()
                };
                writer.slice([time - sample.weight, time], event);
            }
            Activity::Event(index) => {
                let event = Event {
                    kind: proto::INSTANT,
                    track: track(writer, host.event_name(index)),
                    name_id: site(writer),
                    ..Event::default()
                };
                writer.event(time, event);
            }
            Activity::BlockedBriefly => {}
        }
        writer.flush_if_full()
    })
}
