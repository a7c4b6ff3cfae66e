//! `rocprof-rs control`: switching every process of a running recording, through a file that they all look at.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use launch::{CONTROL_FILE, Control, Launch, ranks};
use shard::{ShardReader, Status};

use crate::cli::{self, Action};
use crate::merging::merge;
use crate::terminal::failure::Failure;
use crate::terminal::messages;

/// Twice as long as the slowest process takes to notice.
const TO_FOLLOW: Duration = Duration::from_secs(4);
/// The same for one whose shard does not say what it has noticed.
const TO_FOLLOW_UNSEEN: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(20);
const IN_FLIGHT: Duration = Duration::from_secs(10);

pub fn run(flags: &cli::Control) -> Result<(), Failure> {
    let mut launches = Launch::find(std::slice::from_ref(&flags.path))
        .map_err(|error| Failure::usage(format!("{error:#}")))?;
    launches.retain(|launch| launch.folder.join(CONTROL_FILE).exists());
    if launches.is_empty() {
        return Err(Failure::usage(format!(
            "no recording is running under {}; give the folder that -d named",
            flags.path.display()
        )));
    }
    let stops = flags.action == Action::Stop;
    for launch in &launches {
        Control::switch(&launch.folder, stops)
            .with_context(|| format!("cannot switch {}", launch.folder.display()))?;
    }
    let shards = launches
        .iter()
        .map(Launch::shards)
        .collect::<Result<Vec<_>, _>>()
        .map_err(anyhow::Error::from)?
        .concat();
    let unswitched = wait_for_switch(shards.clone(), stops);
    if let Some(first) = unswitched.first() {
        messages::warning(format!(
            "{} of {} processes have not switched, such as that of {}. They may be suspended or killed. On a network file \
             system, only a run with --start-paused is sure to see a switch from another host",
            unswitched.len(),
            shards.len(),
            first.display()
        ));
    }
    if !stops {
        messages::info("rocprof-rs: recording\n");
        return Ok(());
    }
    let began = Instant::now();
    for shard in shards
        .iter()
        .filter(|shard| !unswitched.contains(shard) && !has_died_here(shard))
    {
        while has_dispatches_in_flight(shard) && began.elapsed() < IN_FLIGHT {
            thread::sleep(POLL);
        }
    }
    let by_hand = merge::command_for(launches.iter().map(|launch| launch.folder.as_path()));
    messages::info(&format!(
        "rocprof-rs: stopped; for the files so far, run: {by_hand}\n"
    ));
    Ok(())
}

/// Returns the shards of the processes that do not follow in time.
fn wait_for_switch(mut shards: Vec<PathBuf>, stops: bool) -> Vec<PathBuf> {
    let began = Instant::now();
    while !shards.is_empty() && began.elapsed() < TO_FOLLOW {
        thread::sleep(POLL);
        shards.retain(|shard| {
            let is_awaited = |status: Status| {
                !status.finished
                    && status
                        .is_paused
                        .map_or(began.elapsed() < TO_FOLLOW_UNSEEN, |it| it != stops)
            };
            !has_died_here(shard) && Status::of(shard).is_ok_and(is_awaited)
        });
    }
    shards
}

/// By its name, which is `HOST-PID-TIME.shard`.
fn has_died_here(shard: &Path) -> bool {
    let pid = || {
        shard
            .file_name()?
            .to_str()?
            .rsplit('-')
            .nth(1)?
            .parse()
            .ok()
    };
    ranks::is_of_this_host(shard) && pid().is_some_and(|pid| !ranks::is_alive(pid))
}

fn has_dispatches_in_flight(path: &Path) -> bool {
    let is_open = |shard: &ShardReader| {
        Some(
            shard
                .dispatches()
                .ok()?
                .map_while(Result::ok)
                .any(|dispatch| dispatch.ended.is_none()),
        )
    };
    ShardReader::open(path)
        .is_ok_and(|shard| !shard.status.finished && is_open(&shard) == Some(true))
}
