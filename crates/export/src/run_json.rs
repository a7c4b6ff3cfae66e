//! `NAME_run.json`: what was run, on what, and whether anything is missing.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::{Context, Result};
use serde::Serialize;
use shard::Backend;

use crate::files::{Draft, Kind, Output};
use crate::{Merged, Recording};

const SCHEMA_VERSION: u32 = 1;
/// A stray variable must not make the list of missing ranks endless.
const LARGEST_WORLD: u32 = 1 << 20;

#[derive(Serialize)]
struct Run<'a> {
    schema_version: u32,
    command: &'a [String],
    backend: Option<String>,
    counters: &'a [String],
    versions: Versions<'a>,
    processes: Vec<Process<'a>>,
    ranks: Ranks,
    dispatches: u64,
    unfinished_dispatches: u64,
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
    backend: Backend,
    finished: bool,
}

#[derive(Serialize)]
struct Ranks {
    seen: BTreeSet<u32>,
    missing: Vec<u32>,
}

pub fn run_json(output: &Output, recording: &Recording, merged: &Merged) -> Result<Draft> {
    let members = || {
        recording
            .members
            .iter()
            .filter_map(|member| Some((member.process.as_ref()?, member.finished)))
    };
    let ranks = || members().filter_map(|(process, _)| process.rank);
    let seen: BTreeSet<u32> = ranks().map(|rank| rank.index).collect();
    let world_size =
        ranks().filter_map(|rank| rank.world_size).max().unwrap_or(0).min(LARGEST_WORLD);
    let mut libraries: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for library in &recording.libraries {
        libraries.entry(&library.name).or_default().push(&library.path);
    }
    let processes = members().map(|(process, finished)| Process {
        hostname: &process.hostname,
        pid: process.pid,
        rank: process.rank.map(|rank| rank.index),
        program: &process.program,
        backend: process.backend,
        finished,
    });
    let run = Run {
        schema_version: SCHEMA_VERSION,
        command: &recording.settings.command,
        backend: recording.backend(),
        counters: &recording.settings.counters,
        versions: Versions {
            rocprof_rs: &recording.settings.profiler_version,
            shard_format: shard::FORMAT_VERSION,
            libraries,
        },
        processes: processes.collect(),
        ranks: Ranks {
            missing: (0..world_size).filter(|rank| !seen.contains(rank)).collect(),
            seen,
        },
        dispatches: merged.totals.dispatches(),
        unfinished_dispatches: merged.unfinished,
        losses: &merged.problems.losses,
        warnings: &merged.problems.warnings,
        complete: merged.problems.is_complete(),
    };
    let mut draft = output.draft(Kind::Run)?;
    let text = serde_json::to_string_pretty(&run)? + "\n";
    draft.write_all(text.as_bytes()).with_context(|| draft.cannot_write())?;
    Ok(draft)
}
