//! `-f json`: rocprofv3's layout, with an element for each process.
//!
//! Dispatches go straight into the file. The other long lists wait in files of their own until the process ends.

mod agent;
mod records;
mod tables;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use anyhow::{Context, Result};
use counters::Position;
use serde::{Serialize, Serializer};
use serde_json::json;
use shard::NodeId;

use crate::files::Kind;
use crate::row::{Exporter, Row, Scope, Traced};
use crate::staging::{Draft, Staging};
use crate::{Group, Kernel, Options, Recording, Stats};
pub use agent::agent;
pub use tables::kernel;

const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum List {
    Events(Group),
    Counters,
    MarkerTexts,
}

pub struct Json<'a> {
    staging: &'a Staging<'a>,
    recording: &'a Recording,
    out: BufWriter<Draft>,
    /// The one that is being written.
    record: Vec<u8>,
    has_processes: bool,
    /// The rest is of the present process.
    has_dispatches: bool,
    lists: BTreeMap<List, BufWriter<File>>,
    counters: BTreeMap<(NodeId, usize), Vec<Position>>,
    stats: Option<Stats>,
    last_end: u64,
}

/// Writes `before`, then a list of which only one item is in memory at a time.
fn write_list(
    out: &mut impl Write,
    before: &str,
    items: impl Iterator<Item = impl Serialize>,
) -> io::Result<()> {
    out.write_all(before.as_bytes())?;
    Ok(serde_json::Serializer::new(out).collect_seq(items)?)
}

impl<'a> Json<'a> {
    pub fn new(staging: &'a Staging, recording: &'a Recording, options: &Options) -> Result<Self> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, staging.draft(Kind::Json)?);
        out.write_all(br#"{"rocprofiler-sdk-tool":["#)?;
        let (has_processes, has_dispatches, lists, counters, last_end) = Default::default();
        Ok(Self {
            staging,
            recording,
            out,
            record: Vec::new(),
            has_processes,
            has_dispatches,
            lists,
            counters,
            stats: options.stats.then(Stats::default),
            last_end,
        })
    }

    fn attempt(&mut self, write: impl FnOnce(&mut Self) -> io::Result<()>) -> Result<()> {
        write(self).with_context(|| self.out.get_ref().cannot_write())
    }

    fn append(&mut self, list: List, item: &impl Serialize) -> io::Result<()> {
        self.record.clear();
        serde_json::to_writer(&mut self.record, item)?;
        self.append_record(list)
    }

    fn append_record(&mut self, list: List) -> io::Result<()> {
        let file = match self.lists.entry(list) {
            Entry::Vacant(entry) => entry.insert(BufWriter::with_capacity(
                BUFFER_BYTES,
                self.staging.scratch_file()?,
            )),
            Entry::Occupied(mut entry) => entry
                .get_mut()
                .write_all(b",\n")
                .map(|()| entry.into_mut())?,
        };
        file.write_all(&self.record)
    }

    /// Writes `before`, then a list that has waited.
    fn splice(&mut self, before: &str, list: List) -> io::Result<()> {
        write!(self.out, "{before}[")?;
        if let Some(file) = self.lists.remove(&list) {
            let mut file = file.into_inner()?;
            file.rewind()?;
            io::copy(&mut file, &mut self.out)?;
        }
        self.out.write_all(b"]")
    }

    fn close_process(&mut self, scope: &Scope<'_>, kernels: &[Kernel]) -> io::Result<()> {
        self.out.write_all(b"]")?;
        for group in Group::ALL
            .into_iter()
            .filter(|group| *group != Group::Kernel)
        {
            self.splice(
                &format!(",\n\"{}\":", group.name().to_lowercase()),
                List::Events(group),
            )?;
        }
        self.splice(r#","pc_sample_host_trap":[],"pc_sample_stochastic":[]},"callback_records":{"counter_collection":"#, List::Counters)?;
        self.splice(r#"},"strings":{"marker_api":"#, List::MarkerTexts)?;
        let labels: BTreeMap<u32, _> = scope
            .definitions
            .labels
            .iter()
            .map(|(id, text)| (id.0, String::from_utf8_lossy(text)))
            .collect();
        let labels = labels
            .iter()
            .map(|(id, text)| json!({"key": u64::from(*id) + 1, "value": text}));
        write_list(&mut self.out, r#","correlation_id":{"external":"#, labels)?;
        let strings = json!({
            "buffer_records": tables::kinds(scope),
            "callback_records": [],
            "counters": {"dimension_ids": tables::dimensions()},
            "pc_sample_instructions": [], "pc_sample_comments": [], "att_filenames": [], "code_object_snapshot_filenames": [],
        });
        write!(self.out, "}},\n{}", &strings.to_string()[1..])?;
        // Kernels are found by their place in the list, and none has id 0.
        let none = Kernel::default();
        let symbols = std::iter::once(&none).chain(kernels).map(kernel);
        write_list(&mut self.out, ",\n\"kernel_symbols\":", symbols)?;
        let stats = self.stats.as_mut().map(std::mem::take).unwrap_or_default();
        write_list(&mut self.out, ",\n\"summary\":", tables::summary(&stats))?;
        let started = scope.process().map(|process| {
            process
                .started
                .0
                .saturating_add_signed(scope.member.clock_shift)
        });
        let rest = json!({
            "metadata": {
                "node": {"hostname": scope.member.hostname()},
                "pid": scope.pid(),
                "rank": scope.member.rank().map(|rank| rank.index),
                "init_time": started,
                "fini_time": std::mem::take(&mut self.last_end),
                "command": self.recording.settings.command,
            },
            "agents": scope.sorted_agents().into_iter().map(agent).collect::<Vec<_>>(),
            "counters": tables::counters(self.recording, scope, &std::mem::take(&mut self.counters)),
            "code_objects": [{"code_object_id": 0, "uri": ""}],
            "host_functions": [],
        });
        write!(self.out, ",\n{}", &rest.to_string()[1..])
    }
}

impl Exporter for Json<'_> {
    fn begin(&mut self, _: &Scope<'_>) -> Result<()> {
        let comma = if std::mem::replace(&mut self.has_processes, true) {
            ",\n"
        } else {
            ""
        };
        self.has_dispatches = false;
        self.attempt(|json| {
            write!(
                json.out,
                r#"{comma}{{"buffer_records":{{"kernel_dispatch":["#
            )
        })
    }

    fn row(&mut self, row: &Row<'_>) -> Result<()> {
        self.stats.iter_mut().for_each(|stats| stats.row(row));
        self.last_end = self.last_end.max(row.ended.end().0);
        for counter in row.counters {
            self.counters
                .entry((row.queued.node, counter.column))
                .or_insert_with(|| counter.instances().map(|(position, _)| *position).collect());
        }
        self.attempt(|json| {
            json.out
                .write_all(if std::mem::replace(&mut json.has_dispatches, true) {
                    b",\n"
                } else {
                    b"\n"
                })?;
            json.record.clear();
            records::dispatch(&mut json.record, row);
            json.out.write_all(&json.record)?;
            if row.counters.is_empty() {
                return Ok(());
            }
            json.record.clear();
            records::counters(&mut json.record, row)?;
            json.append_record(List::Counters)
        })
    }

    fn event(&mut self, traced: &Traced<'_>) -> Result<()> {
        self.stats.iter_mut().for_each(|stats| stats.event(traced));
        self.last_end = self.last_end.max(traced.event.end().0);
        self.attempt(|json| {
            if let Some(text) = traced.text {
                json.append(
                    List::MarkerTexts,
                    &json!({"key": traced.correlation_id, "value": text}),
                )?;
            }
            json.append(List::Events(traced.kind.group), &records::event(traced))
        })
    }

    fn end(&mut self, scope: &Scope<'_>, kernels: &[Kernel]) -> Result<()> {
        self.attempt(|json| json.close_process(scope, kernels))
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<Draft>> {
        self.attempt(|json| json.out.write_all(b"]}\n").and_then(|()| json.out.flush()))?;
        Ok(vec![self.out.into_parts().0])
    }
}
