//! CPU samples as Perfetto's own, and each thread's blocks as slices below it.

use anyhow::Result;
use recording::cpu::{CpuProfile, Thread};
use rustc_hash::FxHashMap;
use shard::cpu::{Activity, StackId, TaskId};

use super::proto::{self, Event, Track};
use super::stacks::InternedStacks;
use super::tracks::{Tracks, process_name};
use super::writer::Argument;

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
    // The name of the place that each stack waits in.
    let mut sites = FxHashMap::<StackId, u64>::default();
    let mut activity_tracks = FxHashMap::<(TaskId, Activity), u64>::default();
    profile.for_each_sample(|thread, sample| {
        let time = sample.time.0;
        let track_name = match sample.activity {
            Activity::Running => {
                let [pid, tid] = ids(thread).map(|id| id as u32);
                let callstack = interned.callstack(writer, &profile.stacks, sample.stack);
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
        let name = || {
            writer.intern(&profile.stacks.site(sample.stack), |all| {
                &mut all.event_names
            })
        };
        let name_id = Some(*sites.entry(sample.stack).or_insert_with(name));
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
