//! The samples of whole GPUs in a rocpd file of ours.

use std::collections::HashMap;

use recording::Series;
use rusqlite::Connection;
use shard::{Interval, Lane, Record, Timestamp};

use super::conversion::{Conversion, UNKNOWN_NODE};
use super::counters::{self, SUMS};
use super::rows::{Result, for_each, json, whole};

pub fn copy(database: &Connection, conversion: &mut Conversion) -> Result<()> {
    let samples = format!(
        "SELECT s.*, t.pid FROM rocpd_sample s JOIN rocpd_track t ON t.id = s.track_id
         JOIN rocpd_string name ON name.id = t.name_id WHERE name.string = '{}'",
        Series::Counters.name()
    );
    // Summing the counters of a million dispatches once more would take seconds.
    if !database.prepare(&samples)?.exists([])? {
        return Ok(());
    }
    let query = format!("SELECT * FROM ({samples}) s JOIN ({SUMS}) USING (event_id) ORDER BY s.id");
    let mut lanes: HashMap<i64, Lane> = HashMap::new();
    for_each(database, &query, |row| {
        let pid = row.get("pid")?;
        let Some(shard) = conversion.shards.get_mut(&pid) else {
            return Ok(());
        };
        let values = counters::values(row, shard, |request| {
            &mut request.gpu_sampling.get_or_insert_default().counters
        })?;
        let Some(counters) = values else {
            return Ok(());
        };
        let end = whole(row, "timestamp")?;
        let start = json(row, "extdata")?["start"].as_u64().unwrap_or(end);
        let node = conversion.nodes.get(&(whole(row, "counted_on")? as i64));
        let interval = Interval {
            node: node.copied().unwrap_or(UNKNOWN_NODE),
            start: Timestamp(start),
            nanoseconds: end.saturating_sub(start),
            counters,
        };
        let lane = lanes
            .entry(pid)
            .or_insert_with(|| shard.writer.event_lane());
        lane.append(&Record::Interval(interval));
        Ok(())
    })
}
