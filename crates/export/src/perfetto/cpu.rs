//! CPU samples as Perfetto's own, and each thread's blocks as slices below it.

use anyhow::Result;
use recording::cpu::{CpuProfile, Frame, Thread};
use rustc_hash::FxHashMap;
use shard::cpu::{Activity, StackId, TaskId};

use super::proto::{self, Event, Track};
use super::tracks::{Tracks, process_name};
use super::writer::{Argument, Writer};

/// The ids of what has been written of one profile's stacks.
#[derive(Default)]
struct InternedStacks<'a> {
    functions: FxHashMap<&'a str, u64>,
    sources: FxHashMap<&'a str, u64>,
    mappings: FxHashMap<&'a str, u64>,
    frames: FxHashMap<Frame<'a>, u64>,
    callstacks: FxHashMap<StackId, u64>,
    sites: FxHashMap<StackId, u64>,
}

impl<'a> InternedStacks<'a> {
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
            let address = Some(frame.address);
            let line = frame.source.map(|(_, line)| line);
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

    /// The name of the place that a stack waits in.
    fn site(&mut self, writer: &mut Writer, profile: &CpuProfile<'_>, stack: StackId) -> u64 {
        *self.sites.entry(stack).or_insert_with(|| {
            writer.intern(&profile.stacks.site(stack), |all| &mut all.event_names)
        })
    }

    fn callstack(
        &mut self,
        writer: &mut Writer,
        profile: &'a CpuProfile<'_>,
        stack: StackId,
    ) -> u64 {
        self.callstacks.get(&stack).copied().unwrap_or_else(|| {
            let frames = profile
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

/// A thread's process id and its own id in the trace.
fn ids(thread: &Thread) -> [u64; 2] {
    [thread.pid, thread.tid].map(|id| u64::from(id) + thread.id_offset)
}

pub fn write(tracks: &mut Tracks, profile: &CpuProfile<'_>) -> Result<()> {
    let mut thread_tracks = FxHashMap::<TaskId, u64>::default();
    for (id, thread) in &profile.threads {
        let program = profile.process_of(thread).program();
        tracks.process(ids(thread)[0], || {
            process_name(program, thread.rank, profile.shard.hostname())
        });
        thread_tracks.insert(
            *id,
            tracks.thread(ids(thread), || Some(thread.name.clone())),
        );
    }
    let writer = &mut tracks.writer;
    let mut interned = InternedStacks::default();
    let mut activity_tracks = FxHashMap::<(TaskId, Activity), u64>::default();
    profile.for_each_sample(|thread, sample| {
        let time = sample.time.0;
        let track_name = match sample.activity {
            Activity::Running => {
                let [pid, tid] = ids(thread).map(|id| id as u32);
                let callstack = interned.callstack(writer, profile, sample.stack);
                writer.sample(
                    time,
                    proto::Sample {
                        pid,
                        tid,
                        callstack,
                    },
                );
                return writer.flush_if_full();
            }
            Activity::Blocked => "Off the CPU",
            Activity::BlockedBriefly => "Off the CPU briefly",
            Activity::Event(index) => profile.event_name(index),
        };
        let track = *activity_tracks
            .entry((sample.task, sample.activity))
            .or_insert_with(|| {
                let name = Some(track_name.to_owned());
                writer.track(Track {
                    name,
                    parent: Some(thread_tracks[&sample.task]),
                    ..Track::default()
                })
            });
        let name_id = Some(interned.site(writer, profile, sample.stack));
        let mut event = Event {
            track,
            name_id,
            ..Event::default()
        };
        if sample.activity == Activity::Blocked {
            writer.slice([time - sample.weight, time], event);
        } else {
            if sample.activity == Activity::BlockedBriefly {
                // Only the sum of these stretches is known, and the end of the last.
                event
                    .arguments
                    .extend(Argument::delta_ns.of(Some(sample.weight)));
            }
            writer.event(
                time,
                Event {
                    kind: proto::INSTANT,
                    ..event
                },
            );
        }
        writer.flush_if_full()
    })
}
