//! The ROCTx ranges that were not seen to end.

use std::io;

use anyhow::{Context, Result};
use shard::{Event, EventKind, Events, ShardReader, Timestamp};

use crate::{Member, Recording};

/// Ranges that a message names, and the most characters of each.
const NAMED: usize = 3;
const LONGEST_NAME: usize = 60;

/// Those of all processes.
#[derive(Default)]
pub struct Unclosed {
    count: u64,
    names: Vec<String>,
}

impl Unclosed {
    /// Takes those of a process whose `events` have all been read. They end with it, or with the last that it recorded.
    pub fn take(
        &mut self,
        recording: &Recording,
        member: &Member,
        events: Events,
        last_dispatch: Timestamp,
    ) -> Result<Vec<Event<'static>>> {
        let end = member
            .status
            .finished_at
            .unwrap_or_default()
            .max(last_dispatch);
        let mut ranges = events.into_unclosed(end);
        if ranges.is_empty() {
            return Ok(ranges);
        }
        // A process has a new shard for each start of its runtime, and a range may end in a later one.
        let is_later = |other: &&Member| {
            member
                .process
                .as_ref()
                .zip(other.process.as_ref())
                .is_some_and(|(own, other)| {
                    (own.pid, &own.hostname) == (other.pid, &other.hostname)
                        && own.started < other.started
                })
        };
        for later in recording.members.iter().filter(is_later) {
            let shard = ShardReader::open(&later.path).with_context(|| later.cannot_read())?;
            forget_ended(&mut ranges, &shard).with_context(|| later.cannot_read())?;
        }
        self.count += ranges.len() as u64;
        for range in ranges.iter().rev() {
            if let (EventKind::Marker { text, .. }, ..NAMED) = (&range.what, self.names.len()) {
                let name =
                    String::from_iter(String::from_utf8_lossy(text).chars().take(LONGEST_NAME));
                let name = format!("{name:?}");
                self.names
                    .extend((!self.names.contains(&name)).then_some(name));
            }
        }
        Ok(ranges)
    }

    pub fn warning(&self) -> Option<String> {
        let names = self.names.join(", ");
        let end = "ends with its process, or with the last thing that the process recorded";
        match self.count {
            0 => None,
            1 => Some(format!(
                "the ROCTx range {names} was not closed, so its row {end}"
            )),
            count => Some(format!(
                "{count} ROCTx ranges were not closed, such as {names}, so the row of each {end}"
            )),
        }
    }
}

fn forget_ended(ranges: &mut Vec<Event>, shard: &ShardReader) -> io::Result<()> {
    let began = shard.definitions()?.process.map(|process| process.started);
    for event in shard.events()? {
        let event = event?;
        if Some(event.start) < began && matches!(event.what, EventKind::Marker { .. }) {
            ranges.retain(|it| (it.correlation, it.start) != (event.correlation, event.start));
        }
    }
    Ok(())
}
