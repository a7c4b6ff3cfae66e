//! Stating that a process was killed or crashed.

use std::collections::BTreeSet;

use launch::{Launch, killed_applications};

use crate::notices::NoticeCode;
use crate::shards::Recording;

/// A process that is killed with nothing in flight loses no record, but its recording is not that
/// of a whole run.
pub fn check_processes(recording: &mut Recording) {
    let shards = recording.processes.iter();
    let mut abrupt = shards.filter(|shard| !shard.status.finished && !shard.is_running);
    let Some(first) = abrupt.next().map(|shard| shard.describe()) else {
        return;
    };
    let who = match abrupt.count() {
        0 => first,
        more => format!("each of {} processes, among them {first},", more + 1),
    };
    let text =
        format!("{who} was killed or crashed, so its recording ends before the program would have");
    recording.notices.warning(NoticeCode::ProcessKilled, text);
}

/// Covers what has no shard: a script or a parent process that used no GPU, and a rank that died
/// before it did.
pub fn check_applications(recording: &mut Recording, launches: &[Launch]) {
    let unfinished = recording
        .processes
        .iter()
        .filter(|shard| !shard.status.finished);
    let stated: BTreeSet<(&str, u32)> = unfinished
        .filter_map(|shard| shard.process.as_ref())
        .map(|process| (process.hostname.as_str(), process.pid))
        .collect();
    let killed: BTreeSet<_> = launches
        .iter()
        .flat_map(|launch| killed_applications(&launch.folder))
        .filter(|(host, pid, _)| !stated.contains(&(host.as_str(), *pid)))
        .collect();
    let Some((host, pid, signal)) = killed.first() else {
        return;
    };
    let others = match killed.len() - 1 {
        0 => String::new(),
        count => format!(", and signals killed those of {count} more launchers"),
    };
    let text = format!(
        "the application, process {pid} on {host}, was killed by {signal}{others}, so the \
         recording may not be that of a whole run"
    );
    recording
        .notices
        .warning(NoticeCode::ApplicationKilled, text);
}
