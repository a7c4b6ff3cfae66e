//! `rocprof-rs control`: pausing or resuming every process of a running recording, through a file
//! that they all watch.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{slice, thread};

use anyhow::Context;
use launch::{CONTROL_FILE, Control, Launch, writer_has_died};
use shard::{ShardReader, Status};

use crate::merging::hint;
use crate::options::subcommands::ControlOptions;
use crate::terminal::failure::Failure;
use crate::terminal::messages;

/// How long to wait for processes to switch: twice as long as the slowest takes to notice.
const SWITCH_LIMIT: Duration = Duration::from_secs(4);
/// How long to give a process whose shard does not say whether it has switched.
const UNSEEN_SWITCH_TIME: Duration = Duration::from_secs(1);
/// How long to wait, after a stop, for the dispatches that were in flight.
const IN_FLIGHT_LIMIT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);

#[derive(Debug, thiserror::Error)]
#[error("no recording is running under {}; give the folder that -d named", .0.display())]
struct NotRunning(PathBuf);

pub fn run(options: &ControlOptions) -> Result<(), Failure> {
    let mut launches = Launch::find(slice::from_ref(&options.path)).map_err(Failure::usage)?;
    launches.retain(|launch| launch.folder.join(CONTROL_FILE).exists());
    if launches.is_empty() {
        return Err(Failure::usage(NotRunning(options.path.clone())));
    }
    for launch in &launches {
        Control::switch(&launch.folder, options.pauses)
            .with_context(|| format!("cannot switch {}", launch.folder.display()))?;
    }
    let mut shards = Vec::new();
    for launch in &launches {
        shards.extend(launch.shards().map_err(anyhow::Error::from)?);
    }
    let unswitched = wait_for_switch(shards.clone(), options.pauses);
    if let Some(first) = unswitched.first() {
        messages::warning(format!(
            "{} of {} processes have not switched, such as that of {}. They may be suspended or \
             killed. On a network file system, only a run with --start-paused is sure to see a \
             switch from another host",
            unswitched.len(),
            shards.len(),
            first.display()
        ));
    }
    if !options.pauses {
        messages::info("rocprof-rs: recording\n");
        return Ok(());
    }
    let began = Instant::now();
    for shard in shards
        .iter()
        .filter(|shard| !unswitched.contains(shard) && !writer_has_died(shard))
    {
        while has_dispatches_in_flight(shard) && began.elapsed() < IN_FLIGHT_LIMIT {
            thread::sleep(POLL);
        }
    }
    let by_hand = hint::merge_command(launches.iter().map(|launch| launch.folder.as_path()), &[]);
    messages::info(&format!(
        "rocprof-rs: stopped; for the files so far, run: {by_hand}\n"
    ));
    Ok(())
}

/// Returns the shards of the processes that do not switch in time.
fn wait_for_switch(mut shards: Vec<PathBuf>, pauses: bool) -> Vec<PathBuf> {
    let began = Instant::now();
    let is_awaited = |status: Status| match status.is_paused {
        _ if status.finished => false,
        Some(is_paused) => is_paused != pauses,
        None => began.elapsed() < UNSEEN_SWITCH_TIME,
    };
    while !shards.is_empty() && began.elapsed() < SWITCH_LIMIT {
        thread::sleep(POLL);
        shards.retain(|shard| !writer_has_died(shard) && Status::of(shard).is_ok_and(is_awaited));
    }
    shards
}

/// A shard that cannot be read has nothing to wait for. The merge reports its damage.
fn has_dispatches_in_flight(path: &Path) -> bool {
    let Ok(shard) = ShardReader::open(path) else {
        return false;
    };
    !shard.status.finished
        && shard.dispatches().is_ok_and(|dispatches| {
            let mut readable = dispatches.map_while(Result::ok);
            readable.any(|dispatch| dispatch.ended.is_none())
        })
}
