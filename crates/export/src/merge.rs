//! A recording's merge: its rows into each output, and the outputs into place.

use std::path::PathBuf;

use anyhow::Result;

use crate::csv::{self, DispatchFile};
use crate::row::Exporter;
use crate::run_json::run_json;
use crate::staging::Draft;
use crate::stream::Stream;
use crate::{AgentIndex, NameStyle, Problems, Recording, Staging, Totals};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub names: NameStyle,
    pub agent_index: AgentIndex,
    pub per_instance: bool,
}

#[derive(Debug, Default)]
pub struct Merged {
    /// Empty if nothing was recorded; earlier files then stay as they are.
    pub files: Vec<PathBuf>,
    pub totals: Totals,
    /// Dispatches that were queued and not seen to end. They have no rows.
    pub unfinished: u64,
    pub problems: Problems,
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
    }
    Ok(Some(merged))
}

fn exporters<'a>(
    recording: &'a Recording,
    staging: &'a Staging,
    options: &Options,
) -> Result<Vec<Box<dyn Exporter + 'a>>> {
    let (has_counters, is_whole) = (!recording.counters.is_empty(), !recording.joins_parts);
    let mut all: Vec<Box<dyn Exporter>> = Vec::new();
    if is_whole && recording.kernel_trace {
        all.push(Box::new(DispatchFile::kernel_trace(staging)?));
    }
    if is_whole && has_counters {
        all.push(Box::new(DispatchFile::counter_collection(staging)?));
    }
    if has_counters {
        all.push(Box::new(DispatchFile::counters(staging, &recording.counters)?));
    }
    if is_whole && has_counters && options.per_instance {
        all.push(Box::new(DispatchFile::counter_instances(staging)?));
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
    if merged.totals.dispatches() + merged.unfinished == 0 {
        return Ok((merged, Vec::new()));
    }
    let mut drafts = Vec::new();
    for exporter in exporters {
        drafts.extend(exporter.finish()?);
    }
    if !recording.joins_parts {
        drafts.push(csv::agent_info(staging, &recording.agents)?);
    }
    drafts.push(run_json(staging, recording, &merged)?);
    Ok((merged, drafts))
}
