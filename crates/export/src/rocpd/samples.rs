//! CPU samples as rocpd's `sample` rows. Those with one stack share an event, which has the stack.

use anyhow::Result;
use rusqlite::params;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use shard::host::{Activity, StackId, TaskId};

use super::Rocpd;
use crate::host::Host;

fn category(host: &Host<'_>, activity: Activity) -> String {
    match activity {
        Activity::Running => "ON_CPU".to_owned(),
        Activity::Blocked => "OFF_CPU".to_owned(),
        Activity::BlockedBriefly => "OFF_CPU_BRIEFLY".to_owned(),
        Activity::Event(index) => host.event_name(index).to_owned(),
    }
}

fn call_stack(host: &Host<'_>, stack: StackId) -> String {
    let frames = host.stacks.frames(stack).into_iter().map(|frame| {
        let (file, line) = frame.source.unzip();
        json!({"function": frame.function, "module": frame.module, "address": frame.address, "file": file, "line": line, "inlined": frame.is_inlined})
    });
    frames.collect::<Value>().to_string()
}

impl Rocpd<'_> {
    pub(super) fn add_host(&mut self, host: &Host<'_>) -> Result<()> {
        let (catalog, database) = (&mut self.catalog, &self.database);
        let mut threads: FxHashMap<TaskId, [i64; 3]> = FxHashMap::default();
        for (id, thread) in &host.threads {
            threads.insert(*id, catalog.sampled_thread(database, host, thread)?);
        }
        let (mut tracks, mut events) = (FxHashMap::default(), FxHashMap::default());
        host.for_each_sample(|_, sample| {
            let (on_track, at_stack) = (
                (sample.task, sample.activity),
                (sample.stack, sample.activity),
            );
            let mut name = || catalog.string(database, None, &category(host, sample.activity));
            if let std::collections::hash_map::Entry::Vacant(entry) = tracks.entry(on_track) {
                let [node, process, thread] = threads[&sample.task];
                entry.insert(database.insert(
                    "track",
                    "nid, pid, tid, name_id",
                    params![node, process, thread, name()?],
                )?);
            }
            if let std::collections::hash_map::Entry::Vacant(entry) = events.entry(at_stack) {
                self.events += 1;
                let values = params![
                    self.events,
                    name()?,
                    0,
                    0,
                    0,
                    call_stack(host, sample.stack)
                ];
                entry.insert(database.insert(
                    "event",
                    "id, category_id, stack_id, parent_stack_id, correlation_id, call_stack",
                    values,
                )?);
            }
            let values = params![
                tracks[&on_track],
                sample.time.0 as i64,
                events[&at_stack],
                format!(r#"{{"weight":{}}}"#, sample.weight)
            ];
            Ok(database
                .insert("sample", "track_id, timestamp, event_id, extdata", values)
                .map(drop)?)
        })
    }
}
