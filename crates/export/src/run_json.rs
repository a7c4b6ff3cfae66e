//! `NAME_run.json`: what was run, on what, and whether anything is missing.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::{Context, Result};
use serde::Serialize;
use shard::Backend;

use crate::files::Kind;
use crate::staging::{Draft, Staging};
use crate::{Group, Merged, Recording};

const SCHEMA_VERSION: u32 = 1;

#[derive(Serialize)]
struct Run<'a> {
    schema_version: u32,
    command: &'a [String],
    started_ns: u64,
    job: Option<&'a str>,
    backend: Option<String>,
    counters: &'a [String],
    coverage: BTreeMap<&'a str, u64>,
    passes: usize,
    pass_folder: Option<&'a str>,
    multiplexed: bool,
    versions: Versions<'a>,
    processes: Vec<Process<'a>>,
    ranks: Ranks<'a>,
    dispatches: u64,
    unfinished_dispatches: u64,
    events: BTreeMap<&'a str, u64>,
    counter_intervals: u64,
    cpu_samples: Option<CpuSamples>,
    older_files: &'a [Vec<String>],
    losses: &'a BTreeSet<String>,
    warnings: &'a BTreeSet<String>,
    complete: bool,
}

#[derive(Serialize)]
struct Versions<'a> {
    rocprof_rs: &'a str,
    shard_format: u32,
    libraries: BTreeMap<&'a str, Vec<&'a str>>,
}

#[derive(Serialize)]
struct Process<'a> {
    hostname: &'a str,
    pid: u32,
    rank: Option<u32>,
    program: &'a str,
    backend: Option<Backend>,
    finished: bool,
    clock_shift_ns: i64,
}

#[derive(Serialize)]
struct CpuSamples {
    threads: u64,
    #[serde(flatten)]
    tally: shard::host::Tally,
}

#[derive(Serialize)]
struct Ranks<'a> {
    seen: BTreeSet<u32>,
    missing: &'a [u32],
}

pub fn run_json(staging: &Staging, recording: &Recording, merged: &Merged) -> Result<Draft> {
    let members = recording
        .members
        .iter()
        .filter_map(|member| Some((member.process.as_ref()?, member)));
    let sampled = recording
        .hosts
        .iter()
        .filter(|_| recording.members.is_empty());
    let seen = recording
        .members
        .iter()
        .chain(sampled)
        .filter_map(|member| Some(member.rank()?.index))
        .collect();
    let mut libraries: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for library in &recording.libraries {
        libraries
            .entry(&library.name)
            .or_default()
            .push(&library.path);
    }
    let processes = members.map(|(process, member)| Process {
        hostname: &process.hostname,
        pid: process.pid,
        rank: process.rank.map(|rank| rank.index),
        program: &process.program,
        backend: process.backend,
        finished: member.status.finished,
        clock_shift_ns: member.clock_shift,
    });
    let run = Run {
        schema_version: SCHEMA_VERSION,
        command: &recording.settings.command,
        started_ns: recording.settings.started,
        job: recording.settings.job.as_deref(),
        backend: recording.backend(),
        counters: &recording.counters,
        coverage: recording
            .counters
            .iter()
            .enumerate()
            .map(|(column, name)| {
                (
                    name.as_str(),
                    merged.totals.coverage.get(&column).copied().unwrap_or(0),
                )
            })
            .collect(),
        passes: recording.passes().len(),
        pass_folder: recording
            .settings
            .part
            .as_ref()
            .filter(|_| !recording.joins_parts)
            .map(|part| part.folder.as_str()),
        multiplexed: recording.is_multiplexed(),
        versions: Versions {
            rocprof_rs: &recording.settings.profiler_version,
            shard_format: shard::FORMAT_VERSION,
            libraries,
        },
        processes: processes.collect(),
        ranks: Ranks {
            missing: &recording.missing_ranks,
            seen,
        },
        dispatches: merged.totals.dispatches(),
        unfinished_dispatches: merged.unfinished,
        events: Group::ALL
            .map(Group::name)
            .into_iter()
            .zip(merged.totals.events)
            .filter(|(_, count)| *count > 0)
            .collect(),
        counter_intervals: merged.intervals.count,
        cpu_samples: (!recording.hosts.is_empty()).then_some(CpuSamples {
            threads: merged.hosts.threads,
            tally: merged.hosts.tally,
        }),
        older_files: &merged.older_files,
        losses: &merged.problems.losses,
        warnings: &merged.problems.warnings,
        complete: merged.is_complete,
    };
    let mut draft = staging.draft(Kind::Run)?;
    let text = serde_json::to_string_pretty(&run)? + "\n";
    draft
        .write_all(text.as_bytes())
        .with_context(|| draft.cannot_write())?;
    Ok(draft)
}
