//! Which tables each kind of item goes to.

use anyhow::{Context, Result};
use recording::files::FileKind;
use recording::{Item, Recording, Summary};

use super::database::Database;
use super::tables::Tables;
use super::{cpu, dispatches, samples, spans};
use crate::drafts::{Draft, Drafts};
use crate::exporter::{Exporter, PARTIAL, PC_SAMPLES, Written};

pub struct Rocpd<'a> {
    draft: Draft,
    tables: Tables<'a>,
    /// The latest end in the present process.
    last_end: u64,
}

/// A UUID of version 7, from when and as which process the recording began.
fn guid(recording: &Recording) -> String {
    let first = recording.shards().find_map(|shard| shard.process.as_ref());
    let (time, pid) = first.map_or((0, 0), |process| (process.started_unix, process.pid));
    let milliseconds = time / 1_000_000;
    let rest = time % 1_000_000;
    format!(
        "{:08x}-{:04x}-7{:03x}-8{:03x}-{pid:012x}",
        milliseconds >> 16,
        milliseconds & 0xffff,
        rest >> 12,
        rest & 0xfff
    )
}

impl<'a> Rocpd<'a> {
    pub fn new(recording: &'a Recording, drafts: &Drafts) -> Result<Self> {
        let draft = drafts.create(FileKind::Rocpd)?;
        let database = Database::create(&drafts.place_of(FileKind::Rocpd), &guid(recording))
            .with_context(|| draft.cannot_write())?;
        Ok(Self {
            draft,
            tables: Tables::new(recording, database),
            last_end: 0,
        })
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn write_item(&mut self, item: Item<'_>) -> Result<Written> {
        let tables = &mut self.tables;
        match item {
            Item::ProcessStart(process) => tables.begin_process(process)?,
            Item::Dispatch(dispatch) => {
                self.last_end = self.last_end.max(dispatch.end());
                dispatches::write(tables, dispatch)?;
            }
            Item::Span(span) => {
                self.last_end = self.last_end.max(span.end());
                spans::write(tables, span)?;
            }
            Item::Sample(sample) => {
                self.last_end = self.last_end.max(sample.end);
                samples::write(tables, sample)?;
            }
            Item::ProcessEnd(..) => tables.end_process(std::mem::take(&mut self.last_end))?,
            Item::CpuProfile(profile) => cpu::write(tables, profile)?,
            Item::PcSamples(_) => return Ok(PC_SAMPLES),
            Item::Partial(_) => return Ok(PARTIAL),
        }
        Ok(Written::All)
    }
}

impl Exporter for Rocpd<'_> {
    fn write(&mut self, item: Item<'_>) -> Result<Written> {
        self.write_item(item)
            .with_context(|| self.draft.cannot_write())
    }

    fn finish(self: Box<Self>, _: &Summary) -> Result<Vec<Draft>> {
        self.tables
            .database
            .close()
            .with_context(|| self.draft.cannot_write())?;
        Ok(vec![self.draft])
    }
}
