//! An element of `cpu_profiles`, which rocprofv3's JSON does not have.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use recording::cpu::{CpuProfile, Thread};
use serde_json::{Value, json};
use shard::cpu::{StackId, TaskId};

fn thread(profile: &CpuProfile<'_>, id: TaskId, thread: &Thread) -> Value {
    json!({
        "id": id,
        "pid": thread.pid,
        "tid": thread.tid,
        "rank": thread.rank,
        "name": thread.name,
        "command": profile.process_of(thread).command,
        "parent": thread.parent,
        "spawn_stack": thread.spawned_at,
        "start_timestamp": thread.start,
        "end_timestamp": thread.end,
        "on_cpu_ns": thread.on_cpu,
        "off_cpu_ns": thread.off_cpu,
    })
}

/// Writes elements one to a line, with commas between them.
struct Elements<W> {
    out: W,
    is_first: bool,
}

impl<W: Write> Elements<W> {
    fn begin(&mut self, before: &str) -> Result<()> {
        self.is_first = true;
        Ok(self.out.write_all(before.as_bytes())?)
    }

    fn add(&mut self, element: &Value) -> Result<()> {
        let separator = if std::mem::take(&mut self.is_first) {
            "\n"
        } else {
            ",\n"
        };
        Ok(write!(self.out, "{separator}{element}")?)
    }
}

/// Only one sample or stack is in memory at a time.
pub fn write(out: impl Write, profile: &CpuProfile<'_>) -> Result<()> {
    let mut list = Elements {
        out,
        is_first: true,
    };
    let hostname = json!(profile.shard.hostname());
    let period = profile.period();
    list.begin(&format!(
        r#"{{"hostname":{hostname},"period_ns":{period},"threads":["#
    ))?;
    for (id, about) in &profile.threads {
        list.add(&thread(profile, *id, about))?;
    }

    list.begin(r#"],"stacks":["#)?;
    let sampled = profile.weights.keys().map(|(.., stack)| *stack);
    let spawning = profile
        .threads
        .values()
        .filter_map(|thread| thread.spawned_at);
    for stack in sampled.chain(spawning).collect::<BTreeSet<StackId>>() {
        list.add(&json!({"id": stack, "frames": profile.stacks.frames(stack)}))?;
    }

    list.begin(r#"],"samples":["#)?;
    profile.for_each_sample(|_, sample| {
        list.add(&json!({
            "thread": sample.task,
            "category": profile.category(sample.activity),
            "timestamp": sample.time,
            "weight": sample.weight,
            "stack": sample.stack,
        }))
    })?;
    list.begin("]}")
}
