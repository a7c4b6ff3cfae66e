//! `rocprof-rs control`: switching every process of a running recording, through a file that they all look at.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use export::{Launch, roster};
use shard::{CONTROL_FILE, Control, ShardReader};

use crate::cli::{self, Action};
use crate::failure::Failure;
use crate::{merge, messages};

/// Twice as long as a process on another host may take to notice.
const OTHER_HOSTS: Duration = Duration::from_secs(1);
/// For a launch that has passed the check, and is about to be noted.
const THIS_HOST: Duration = Duration::from_millis(20);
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
    let shards = launches.iter().map(Launch::shards).collect::<Result<Vec<_>, _>>()?.concat();
    let is_elsewhere = !shards.iter().all(|shard| roster::is_of_this_host(shard));
    thread::sleep(if is_elsewhere { OTHER_HOSTS } else { THIS_HOST });
    if is_elsewhere && launches.iter().any(|launch| !launch.settings.request.window.starts_paused) {
        messages::warning(
            "over NFS, processes on other hosts see this only if they were started with --start-paused",
        );
    }
    if !stops {
        messages::info("rocprof-rs: recording\n");
        return Ok(());
    }
    let began = Instant::now();
    for shard in &shards {
        while has_dispatches_in_flight(shard) && began.elapsed() < IN_FLIGHT {
            thread::sleep(THIS_HOST);
        }
    }
    let by_hand = merge::command_for(launches.iter().map(|launch| launch.folder.as_path()));
    messages::info(&format!("rocprof-rs: stopped; for the files so far, run: {by_hand}\n"));
    Ok(())
}

fn has_dispatches_in_flight(path: &Path) -> bool {
    let is_open = |shard: &ShardReader| {
        Some(
            shard.dispatches().ok()?.map_while(Result::ok).any(|dispatch| dispatch.ended.is_none()),
        )
    };
    ShardReader::open(path)
        .is_ok_and(|shard| !shard.status.finished && is_open(&shard) == Some(true))
}
