//! The document's outline. Dispatches go straight into the file, and a process's other long lists
//! wait for its end.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, Write};
use std::mem;

use anyhow::{Context, Result};
use recording::cpu::CpuProfile;
use recording::files::FileKind;
use recording::{
    Detail, Dispatch, Item, Kernel, PcSamples, ProcessContext, Recording, Span, Summary, Totals,
    TraceGroup,
};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use shard::cpu::StackId;

use super::pc_samples::SampledInstructions;
use super::tables::{self, CounterPositions};
use super::waiting_lists::{BUFFER_BYTES, List, WaitingLists};
use super::{cpu, records};
use crate::drafts::{Draft, Drafts};
use crate::exporter::{Exporter, PARTIAL, Written};
use crate::options::Options;
use crate::rocprofv3::{agent_record, kernel_symbol};

pub struct Json<'a> {
    recording: &'a Recording,
    out: BufWriter<Draft>,
    lists: WaitingLists<'a>,
    /// A buffer for the record that is being written.
    record: Vec<u8>,
    wants_statistics: bool,
    has_processes: bool,
    has_cpu_profiles: bool,
    process: ProcessState,
}

/// What is gathered of the present process.
#[derive(Default)]
struct ProcessState {
    has_dispatches: bool,
    counters: CounterPositions,
    /// The process's own, for its `summary`.
    totals: Option<Totals>,
    last_end: u64,
    launch_stacks: BTreeSet<StackId>,
    instructions: SampledInstructions,
}

impl<'a> Json<'a> {
    pub fn new(recording: &'a Recording, drafts: &'a Drafts, options: &Options) -> Result<Self> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, drafts.create(FileKind::Json)?);
        out.write_all(br#"{"rocprofiler-sdk-tool":["#)?;
        Ok(Self {
            recording,
            out,
            lists: WaitingLists::new(drafts),
            record: Vec::new(),
            wants_statistics: options.stats,
            has_processes: false,
            has_cpu_profiles: false,
            process: ProcessState::default(),
        })
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn write_item(&mut self, item: Item<'_>) -> Result<Written> {
        self.process
            .totals
            .iter_mut()
            .for_each(|totals| totals.add(item));
        match item {
            Item::ProcessStart(_) => self.begin_process()?,
            Item::Dispatch(dispatch) => self.write_dispatch(dispatch)?,
            Item::Span(span) => self.write_span(span)?,
            Item::Sample(sample) => {
                self.append(List::Samples(sample.series), &records::sample(sample))?
            }
            Item::PcSamples(batch) => self.write_pc_samples(batch)?,
            Item::ProcessEnd(process, kernels) => self.end_process(process, kernels)?,
            Item::CpuProfile(profile) => self.write_cpu_profile(profile)?,
            Item::Partial(_) => return Ok(PARTIAL),
        }
        Ok(Written::All)
    }

    fn begin_process(&mut self) -> io::Result<()> {
        let comma = if mem::replace(&mut self.has_processes, true) {
            ",\n"
        } else {
            ""
        };
        self.process.totals = self
            .wants_statistics
            .then(|| Totals::new(Detail::Statistics));
        write!(
            self.out,
            r#"{comma}{{"buffer_records":{{"kernel_dispatch":["#
        )
    }

    fn write_dispatch(&mut self, dispatch: &Dispatch<'_>) -> io::Result<()> {
        let process = &mut self.process;
        process.last_end = process.last_end.max(dispatch.end());
        process.launch_stacks.extend(dispatch.queued.stack);
        let is_first = !mem::replace(&mut process.has_dispatches, true);
        self.out.write_all(if is_first { b"\n" } else { b",\n" })?;
        self.record.clear();
        records::dispatch(&mut self.record, dispatch);
        self.out.write_all(&self.record)?;
        if dispatch.counters.is_empty() {
            return Ok(());
        }
        for counter in dispatch.counters {
            let positions = || counter.instances().map(|(position, _)| *position).collect();
            process
                .counters
                .entry((dispatch.queued.node, counter.column))
                .or_insert_with(positions);
        }
        self.record.clear();
        records::counters(&mut self.record, dispatch)?;
        self.lists.append(List::Counters, &self.record)
    }

    fn write_span(&mut self, span: &Span<'_>) -> io::Result<()> {
        self.process.last_end = self.process.last_end.max(span.end());
        self.process.launch_stacks.extend(span.stack());
        if let Some(text) = span.text {
            self.append(
                List::MarkerTexts,
                &json!({"key": span.correlation_id, "value": text}),
            )?;
        }
        self.append(List::Spans(span.kind.group), &records::span(span))
    }

    fn write_pc_samples(&mut self, batch: &PcSamples<'_>) -> io::Result<()> {
        let are_stochastic = batch.are_stochastic();
        for sample in batch.samples {
            self.record.clear();
            self.process
                .instructions
                .write(&mut self.record, batch, sample)?;
            self.lists
                .append(List::PcSamples { are_stochastic }, &self.record)?;
        }
        Ok(())
    }

    fn append(&mut self, list: List, element: &impl Serialize) -> io::Result<()> {
        self.record.clear();
        serde_json::to_writer(&mut self.record, element)?;
        self.lists.append(list, &self.record)
    }

    /// Writes `before`, then a list that has waited.
    fn write_waiting(&mut self, before: &str, list: List) -> io::Result<()> {
        self.out.write_all(before.as_bytes())?;
        self.lists.move_into(list, &mut self.out)
    }

    /// Writes `before`, then a list of which only one element is in memory at a time.
    fn write_list(
        &mut self,
        before: &str,
        elements: impl Iterator<Item = impl Serialize>,
    ) -> io::Result<()> {
        self.out.write_all(before.as_bytes())?;
        Ok(serde_json::Serializer::new(&mut self.out).collect_seq(elements)?)
    }

    /// Writes the members of `object` as the last of the object that is open, and closes that.
    fn write_last_members(&mut self, object: &Value) -> io::Result<()> {
        write!(self.out, ",\n{}", &object.to_string()[1..])
    }

    fn end_process(&mut self, process: &ProcessContext<'_>, kernels: &[Kernel]) -> io::Result<()> {
        let state = mem::take(&mut self.process);
        self.end_records()?;
        self.write_strings(process, &state.instructions)?;
        for series in self.lists.series() {
            let key = format!(",\n\"{}\":", series.name().to_lowercase());
            self.write_waiting(&key, List::Samples(series))?;
        }
        if !state.launch_stacks.is_empty() {
            let all = &process.launch_stacks;
            let stack = |id: &StackId| {
                let (site, frames) = (all.launch_site(*id), all.frames(*id));
                json!({"id": id, "site": site, "frames": frames})
            };
            self.write_list(
                ",\n\"launch_stacks\":",
                state.launch_stacks.iter().map(stack),
            )?;
        }
        // Kernels are found by their place in the list, and none has id 0.
        let none = Kernel::default();
        let symbols = std::iter::once(&none).chain(kernels).map(kernel_symbol);
        self.write_list(",\n\"kernel_symbols\":", symbols)?;
        let statistics = state
            .totals
            .as_ref()
            .and_then(Totals::statistics)
            .unwrap_or_default();
        self.write_list(",\n\"summary\":", tables::summary(&statistics))?;
        let code_objects = 0..=state.instructions.last_code_object;
        let code_objects = code_objects.map(|id| json!({"code_object_id": id, "uri": ""}));
        self.write_last_members(&json!({
            "metadata": {
                "node": {"hostname": process.hostname()},
                "pid": process.pid(),
                "rank": process.rank,
                "init_time": process.started,
                "fini_time": state.last_end,
                "command": self.recording.settings.command,
            },
            "agents": process.sorted_agents().into_iter().map(agent_record).collect::<Value>(),
            "counters": tables::counters(self.recording, process, &state.counters),
            "code_objects": Vec::from_iter(code_objects),
            "host_functions": [],
        }))
    }

    /// Completes `buffer_records`, and writes `callback_records`.
    fn end_records(&mut self) -> io::Result<()> {
        self.out.write_all(b"]")?;
        for &group in TraceGroup::ALL
            .iter()
            .filter(|group| **group != TraceGroup::Kernel)
        {
            let key = format!(",\n\"{}\":", group.name().to_lowercase());
            self.write_waiting(&key, List::Spans(group))?;
        }
        for (method, are_stochastic) in [("host_trap", false), ("stochastic", true)] {
            self.write_waiting(
                &format!(",\n\"pc_sample_{method}\":"),
                List::PcSamples { are_stochastic },
            )?;
        }
        self.out.write_all(b"}")?;
        self.write_waiting(
            r#","callback_records":{"counter_collection":"#,
            List::Counters,
        )?;
        self.out.write_all(b"}")
    }

    fn write_strings(
        &mut self,
        process: &ProcessContext<'_>,
        sampled: &SampledInstructions,
    ) -> io::Result<()> {
        self.write_waiting(r#","strings":{"marker_api":"#, List::MarkerTexts)?;
        let labels = process.definitions.labels.iter();
        let labels: BTreeMap<u64, &Vec<u8>> = labels
            .map(|(id, text)| (records::external_id(*id), text))
            .collect();
        let labels = labels
            .iter()
            .map(|(id, text)| json!({"key": id, "value": String::from_utf8_lossy(text)}));
        self.write_list(r#","correlation_id":{"external":"#, labels)?;
        self.out.write_all(b"}")?;
        self.write_last_members(&json!({
            "buffer_records": tables::kinds(process),
            "callback_records": [],
            "counters": {"dimension_ids": tables::dimensions()},
            "pc_sample_instructions": sampled.texts,
            "pc_sample_comments": sampled.comments,
            "att_filenames": [],
            "code_object_snapshot_filenames": [],
        }))
    }

    /// The first profile ends the list of processes.
    fn write_cpu_profile(&mut self, profile: &CpuProfile<'_>) -> Result<()> {
        let is_first = !mem::replace(&mut self.has_cpu_profiles, true);
        self.out.write_all(if is_first {
            b"],\n\"cpu_profiles\":["
        } else {
            b",\n"
        })?;
        cpu::write(&mut self.out, profile)
    }
}

impl Exporter for Json<'_> {
    fn write(&mut self, item: Item<'_>) -> Result<Written> {
        self.write_item(item)
            .with_context(|| self.out.get_ref().cannot_write())
    }

    fn finish(mut self: Box<Self>, _: &Summary) -> Result<Vec<Draft>> {
        let ended = self.out.write_all(b"]}\n").and_then(|()| self.out.flush());
        ended.with_context(|| self.out.get_ref().cannot_write())?;
        Ok(vec![self.out.into_parts().0])
    }
}
