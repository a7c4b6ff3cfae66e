//! A rocpd file's calls, markers, copies and allocations.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use rusqlite::Row;
use shard::{
    Domain, Event, EventKind, MarkerKind, Operations, Place, QueueId, Record, ScratchOperation,
    Timestamp,
};

use super::{Source, for_each, json, text, whole};
use crate::groups;

/// Each table, with `pid`, `tid`, `start` and `end` under those names.
const TABLES: [&str; 4] = [
    "SELECT r.*, s.string AS name FROM rocpd_region r JOIN rocpd_string s ON s.id = r.name_id",
    "SELECT s.event_id, t.pid, t.tid, timestamp AS start, timestamp AS end, 'roctxMarkA' AS name FROM rocpd_sample s JOIN rocpd_track t ON t.id = s.track_id",
    "SELECT * FROM rocpd_memory_copy",
    "SELECT * FROM rocpd_memory_allocate",
];

pub fn copy(source: &mut Source) -> Result<()> {
    let mut operations: BTreeMap<Domain, Vec<String>> = BTreeMap::new();
    for table in TABLES {
        let query = format!(
            "SELECT x.*, t.tid AS thread, c.string AS category, e.stack_id, e.parent_stack_id, e.extdata AS about
             FROM ({table}) x JOIN rocpd_event e ON e.id = x.event_id JOIN rocpd_string c ON c.id = e.category_id
             LEFT JOIN rocpd_info_thread t ON t.id = x.tid ORDER BY x.pid, x.end"
        );
        let mut lane = None;
        for_each(&source.database, &query, |row| {
            let pid: i64 = row.get("pid")?;
            let Some(target) = source.targets.get_mut(&pid) else {
                return Ok(());
            };
            let Some(what) = what(row, &source.agents, target.default_stream, &mut operations)?
            else {
                return Ok(());
            };
            target.request.domains.insert(what.domain());
            let (correlation, parent, start) = (
                whole(row, "stack_id")?,
                whole(row, "parent_stack_id")?,
                whole(row, "start")?,
            );
            let event = Event {
                thread: whole(row, "thread")? as u32,
                correlation,
                parent_distance: if parent == 0 {
                    0
                } else {
                    correlation.saturating_sub(parent)
                },
                start: Timestamp(start),
                nanoseconds: whole(row, "end")?.saturating_sub(start),
                what,
            };
            lane.take_if(|(owner, _)| *owner != pid);
            lane.get_or_insert_with(|| (pid, target.shard.event_lane()))
                .1
                .append(&Record::Event(event));
            Ok(())
        })?;
    }
    for (domain, names) in operations {
        let record = Record::Operations(Operations { domain, names });
        source
            .targets
            .values_mut()
            .for_each(|target| target.definitions.append(&record));
    }
    Ok(())
}

/// `None` for what we have no file for.
fn what(
    row: &Row,
    agents: &HashMap<i64, shard::NodeId>,
    default_stream: u64,
    operations: &mut BTreeMap<Domain, Vec<String>>,
) -> Result<Option<EventKind<'static>>> {
    let node = |column: &str| {
        Ok::<_, rusqlite::Error>(
            row.get::<_, Option<i64>>(column)?
                .and_then(|id| agents.get(&id).copied()),
        )
    };
    let place = |agent: &str, address: &str| {
        Ok::<_, rusqlite::Error>(Place {
            node: node(agent)?,
            address: whole(row, address)?,
        })
    };
    let stream = || super::stream(row, default_stream).map(Some);
    let category = text(row, "category")?;
    Ok(Some(match category.as_str() {
        "MEMORY_COPY" => EventKind::Copy {
            source: place("src_agent_id", "src_address")?,
            destination: place("dst_agent_id", "dst_address")?,
            bytes: whole(row, "size")?,
            stream: stream()?,
        },
        "MEMORY_ALLOCATION" => EventKind::Allocation {
            is_free: text(row, "type")? == "FREE",
            is_virtual: text(row, "level")? == "VIRTUAL",
            place: place("agent_id", "address")?,
            bytes: whole(row, "size")?,
            stream: stream()?,
        },
        "SCRATCH_MEMORY" => EventKind::Scratch {
            operation: match text(row, "type")?.as_str() {
                "ALLOC" => ScratchOperation::Allocate,
                "FREE" => ScratchOperation::Free,
                _ => ScratchOperation::Reclaim,
            },
            node: node("agent_id")?,
            queue: Some(QueueId(whole(row, "queue_id")? as u32)),
            flags: json(row, "extdata")?["flags"].as_u64().unwrap_or(0) as u32,
            bytes: whole(row, "size")?,
        },
        _ if category.starts_with("MARKER_CORE") => {
            let name = text(row, "name")?;
            let kind = match name.as_str() {
                "roctxMarkA" => MarkerKind::Mark,
                "roctxProcessRangeA" | "roctxRangeStartA" => MarkerKind::ProcessRange,
                _ => MarkerKind::ThreadRange,
            };
            EventKind::Marker {
                kind,
                text: json(row, "about")?["message"]
                    .as_str()
                    .unwrap_or(&name)
                    .as_bytes()
                    .to_vec()
                    .into(),
            }
        }
        _ => {
            let Some(domain) = groups::domain_named(&category) else {
                return Ok(None);
            };
            let (name, names) = (text(row, "name")?, operations.entry(domain).or_default());
            let operation = names
                .iter()
                .position(|known| *known == name)
                .unwrap_or_else(|| {
                    names.push(name);
                    names.len() - 1
                });
            EventKind::Call {
                domain,
                operation: operation as u32,
            }
        }
    }))
}
