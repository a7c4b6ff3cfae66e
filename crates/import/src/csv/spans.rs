//! The rows of the traces of copies, HIP calls and markers, as spans.

use std::path::Path;

use recording::trace_groups::record_kind;
use recording::{Item, Span};
use shard::{Domain, Event, EventKind, MarkerKind, Place, Timestamp};

use super::columns::Owner;
use super::sheet::Sheet;
use super::side_tables::AgentTable;
use super::stream::CsvStream;
use crate::error::{ImportError, Result};
use crate::names::sibling;

#[derive(Clone, Copy, PartialEq)]
enum Trace {
    Copies,
    HipCalls,
    Markers,
}

/// Reads those of the three traces that are beside a file of dispatches.
pub fn read_beside(stream: &mut CsvStream, file: &Path, agents: &AgentTable) -> Result<()> {
    let traces = [
        ("memory_copy_trace", Trace::Copies),
        ("hip_api_trace", Trace::HipCalls),
        ("marker_api_trace", Trace::Markers),
    ];
    for (kind, trace) in traces {
        if let Some(path) = sibling(file, kind) {
            read(stream, Sheet::open(&path)?, trace, agents)?;
        }
    }
    Ok(())
}

fn read(stream: &mut CsvStream, mut sheet: Sheet, trace: Trace, agents: &AgentTable) -> Result<()> {
    let time_columns = [sheet.need("Start_Timestamp")?, sheet.need("End_Timestamp")?];
    let owner = Owner::of(&sheet);
    let column = |name| sheet.column(&[name]);
    let name_column = column(if trace == Trace::Copies {
        "Direction"
    } else {
        "Function"
    });
    let [thread, bytes] = ["Thread_Id", "Bytes"].map(column);
    let copy_ends = ["Destination_Agent_Id", "Source_Agent_Id"].map(column);
    while sheet.advance()? {
        if stream.flaws.is_repeat(&sheet, None) {
            continue;
        }
        let Some([start, end]) = stream.flaws.times(&sheet, time_columns)? else {
            continue;
        };
        let process = stream.process(&sheet, &owner)?;
        let mut ends = copy_ends
            .into_iter()
            .flatten()
            .filter_map(|column| agents.get(&sheet.text(owner.host), &sheet.text(Some(column))));
        let gpu = ends
            .find(|agent| agent.is_gpu)
            .map(|gpu| stream.device(process, &owner, gpu));
        let name = sheet.text(name_column);
        let copied_bytes = sheet.whole(bytes)?;
        // A marker is named by its text, of which there may be millions.
        let operation = if trace == Trace::Markers {
            0
        } else {
            stream.operations.number(&name) as u32
        };
        let event = Event {
            thread: sheet.small(thread)?.unwrap_or(0),
            correlation: 0,
            parent_distance: 0,
            start: Timestamp(start),
            nanoseconds: end - start,
            what: event_kind(trace, &name, operation, copied_bytes),
        };
        stream.turn_to(Some(process))?;
        let span = Span {
            process: &stream.processes[process],
            event: &event,
            kind: record_kind(event.what.domain()),
            operation,
            operation_name: &name,
            text: (trace == Trace::Markers).then_some(&name),
            correlation_id: 0,
            parent_id: 0,
            queue_id: None,
            gpu: gpu.map(|gpu| &stream.devices[gpu]),
            copied_bytes,
        };
        stream
            .out
            .send(Item::Span(&span))
            .map_err(ImportError::Stream)?;
    }
    Ok(())
}

fn event_kind(trace: Trace, name: &str, operation: u32, bytes: Option<u64>) -> EventKind<'_> {
    let unknown = Place {
        node: None,
        address: 0,
    };
    match trace {
        Trace::Copies => EventKind::Copy {
            source: unknown,
            destination: unknown,
            bytes: bytes.unwrap_or(0),
            stream: None,
        },
        Trace::HipCalls => {
            let is_compiler_s = name.starts_with("__hip");
            let domain = if is_compiler_s {
                Domain::HipCompiler
            } else {
                Domain::HipRuntime
            };
            EventKind::Call { domain, operation }
        }
        Trace::Markers => EventKind::Marker {
            kind: MarkerKind::ThreadRange,
            text: name.as_bytes().into(),
        },
    }
}
