//! A recording's merge: its rows into each output, and the outputs into place.

use std::path::PathBuf;

use anyhow::Result;

use crate::csv::{self, DispatchFile};
use crate::host::{FoldedFiles, HostTotals};
use crate::json::Json;
use crate::perfetto::Perfetto;
use crate::rocpd::Rocpd;
use crate::row::Exporter;
use crate::run_json::run_json;
use crate::staging::Draft;
use crate::stream::Stream;
use crate::{
    AgentIndex, IntervalTotals, NameStyle, Problems, Published, Recording, Staging, Stats,
    SummaryTables, Totals, formulas,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Csv,
    Rocpd,
    Perfetto,
    Json,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub formats: Vec<Format>,
    pub names: NameStyle,
    pub agent_index: AgentIndex,
    pub per_instance: bool,
    pub stats: bool,
    pub summary_tables: SummaryTables,
    /// Whether Perfetto's tracks are queues, and not streams.
    pub by_queue: bool,
    pub other_files: OtherFiles,
    pub raw_csv: bool,
    pub hides_arguments: bool,
}

/// What `run.json` is to say of a name's files of the kinds that a merge does not write. They all stay.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OtherFiles {
    #[default]
    Older,
    OlderUnlessOfSameLaunch,
    /// `run.json` stays too, since one of them may be what is being read.
    Unchanged,
}

impl Options {
    pub(crate) fn needs_stats(&self) -> bool {
        self.stats || self.summary_tables.are_wanted()
    }
}

#[derive(Debug, Default)]
pub struct Merged {
    /// Empty if nothing was recorded and no process stated a loss; earlier files then stay as they are.
    pub files: Vec<PathBuf>,
    pub totals: Totals,
    pub intervals: IntervalTotals,
    pub hosts: HostTotals,
    /// If the options need them.
    pub stats: Option<Stats>,
    /// Dispatches that were queued and not seen to end. They have no rows.
    pub unfinished: u64,
    pub problems: Problems,
    /// The names of the files beside these that other runs have left, by run.
    pub older_files: Vec<Vec<String>>,
    /// Whether nothing was lost and no rank is missing.
    pub is_complete: bool,
}

/// Writes the recording's files, unless a later merge takes over.
///
/// `progress` is told the bytes of shards read, and may stop the merge.
pub fn merge(
    recording: &Recording,
    staging: &Staging,
    options: &Options,
    progress: &mut dyn FnMut(u64) -> Result<()>,
) -> Result<Option<Merged>> {
    let (mut merged, drafts) = match draft(recording, staging, options, progress) {
        Err(_) if staging.is_superseded() => return Ok(None),
        outcome => outcome?,
    };
    if !drafts.is_empty() {
        let Some(files) = staging.publish(drafts, recording.settings.started)? else {
            return Ok(None);
        };
        merged.files = files;
        if options.other_files != OtherFiles::Unchanged {
            Published::forget_set_aside(staging.output);
        }
    }
    Ok(Some(merged))
}

/// Shows a recording to an exporter of the caller's, and writes nothing.
pub fn read(recording: &Recording, options: &Options, exporter: impl Exporter) -> Result<Merged> {
    Stream::new(recording, options, &mut [Box::new(exporter)]).run(&mut |_| Ok(()))
}

fn exporters<'a>(
    recording: &'a Recording,
    staging: &'a Staging,
    options: &Options,
) -> Result<Vec<Box<dyn Exporter + 'a>>> {
    let has_counters = !recording.counters.is_empty();
    let wants = |format| !recording.joins_parts && options.formats.contains(&format);
    let mut all: Vec<Box<dyn Exporter>> = Vec::new();
    if wants(Format::Csv) && recording.kernel_trace {
        all.push(Box::new(DispatchFile::kernel_trace(staging)?));
    }
    if wants(Format::Csv) && has_counters {
        all.push(Box::new(DispatchFile::counter_collection(staging)?));
    }
    if (wants(Format::Csv) || recording.joins_parts) && has_counters {
        all.push(Box::new(DispatchFile::counters(
            staging,
            &recording.counters,
        )?));
    }
    if !recording.joins_parts && has_counters && options.per_instance {
        all.push(Box::new(DispatchFile::counter_instances(staging)?));
    }
    if wants(Format::Csv)
        && recording
            .members
            .iter()
            .any(|member| !member.request.domains.is_empty() || member.process.is_none())
    {
        all.push(Box::new(csv::EventFiles::new(staging)));
    }
    if !recording.joins_parts {
        all.push(Box::new(csv::KernelFile::new(staging)));
    }
    if !recording.joins_parts
        && recording
            .members
            .iter()
            .any(|member| member.request.device.is_some())
    {
        all.push(Box::new(csv::SampleFile::new(staging)?));
    }
    if !recording.joins_parts && !recording.hosts.is_empty() {
        let has_events = recording
            .hosts
            .iter()
            .flat_map(|host| &host.request.cpu)
            .any(|cpu| !cpu.events.is_empty());
        all.push(Box::new(FoldedFiles::new(staging, has_events)?));
        all.push(Box::new(csv::ThreadFile::new(staging)?));
    }
    if wants(Format::Rocpd) {
        all.push(Box::new(Rocpd::new(staging, recording)?));
    }
    if wants(Format::Perfetto) {
        all.push(Box::new(Perfetto::new(staging, options.by_queue)?));
    }
    if wants(Format::Json) {
        all.push(Box::new(Json::new(staging, recording, options)?));
    }
    Ok(all)
}

fn draft(
    recording: &Recording,
    staging: &Staging,
    options: &Options,
    progress: &mut dyn FnMut(u64) -> Result<()>,
) -> Result<(Merged, Vec<Draft>)> {
    let mut exporters = exporters(recording, staging, options)?;
    let mut merged = Stream::new(recording, options, &mut exporters).run(progress)?;
    merged.is_complete = merged.problems.losses.is_empty() && recording.missing_ranks.is_empty();
    if merged.totals.dispatches()
        + merged.totals.events.iter().sum::<u64>()
        + merged.unfinished
        + merged.hosts.threads
        + merged.intervals.count
        == 0
        && !recording.has_stated_loss
    {
        return Ok((merged, Vec::new()));
    }
    let mut drafts = Vec::new();
    for exporter in exporters {
        drafts.extend(exporter.finish()?);
    }
    if let Some(stats) = merged
        .stats
        .as_ref()
        .filter(|_| options.stats && !recording.joins_parts)
    {
        drafts.extend(csv::stats(staging, stats)?);
    }
    if options.formats.contains(&Format::Csv)
        && !recording.joins_parts
        && !recording.members.is_empty()
    {
        drafts.push(csv::agent_info(staging, &recording.agents)?);
    }
    if drafts.iter().any(|draft| draft.has_guards) {
        merged
            .problems
            .warnings
            .insert(format!("in CSV files, {}", formulas::NOTICE));
    }
    if options.other_files != OtherFiles::Unchanged {
        let written: Vec<_> = drafts.iter().map(|draft| draft.kind).collect();
        let own = Some(recording.settings.started)
            .filter(|_| options.other_files == OtherFiles::OlderUnlessOfSameLaunch);
        merged.older_files = Published::left_beside(staging.output, &written, own);
        drafts.push(run_json(staging, recording, &merged)?);
    }
    Ok((merged, drafts))
}
