//! Samples of whole GPUs. Each is a `sample` at its end, whose event has the values as a dispatch's
//! event does.

use recording::Sample;
use rusqlite::{Result, params};

use super::tables::Tables;

pub fn write(tables: &mut Tables, sample: &Sample<'_>) -> Result<()> {
    let process = sample.process;
    let name = tables.string(None, sample.series.name())?;
    let event = tables.add_event(name, 0, 0, None)?;
    // rocpd's views show only the tracks of threads, so this one is the main thread's.
    let thread = tables.thread(process, process.pid())?;
    let owner = [
        tables.catalog.owner.host,
        tables.catalog.owner.process,
        thread,
    ];
    let track = tables.catalog.track(&tables.database, owner, name)?;
    let extdata = format!(r#"{{"start":{}}}"#, sample.start);
    let values = params![track, sample.end as i64, event, extdata];
    tables
        .database
        .insert("sample", "track_id, timestamp, event_id, extdata", values)?;
    tables.add_values(
        event,
        process,
        (sample.node, Some(sample.series)),
        sample.values,
    )
}
