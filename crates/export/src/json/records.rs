//! The records of rocprofv3's JSON. Their sizes are those of the SDK's structs, which some readers expect to find.

use serde::Serialize;
use shard::{EventKind, NodeId, StreamId};

use crate::groups::DISPATCH;
use crate::row::{Row, Traced};

const COMPLETE: u32 = 2;

#[derive(Serialize)]
pub struct Handle {
    pub handle: u64,
}

/// 0 is none.
pub fn agent(node: Option<NodeId>) -> Handle {
    Handle {
        handle: node.map_or(0, |node| u64::from(node.0) + 1),
    }
}

fn stream(stream: Option<StreamId>) -> Handle {
    Handle {
        handle: stream.unwrap_or_default().0.into(),
    }
}

#[derive(Serialize)]
struct Correlation {
    internal: u64,
    external: u64,
    ancestor: u64,
}

/// Appends each text, and the integer after it. serde would spend most of a merge on escaping the keys.
macro_rules! put {
    ($out:ident $(, $text:literal $number:expr)*) => {$(
        $out.extend_from_slice($text.as_bytes());
        $out.extend_from_slice(itoa::Buffer::new().format($number).as_bytes());
    )*};
}

/// Members of an object. A renamed kernel's external id is one more than its label's.
fn dispatch_data(out: &mut Vec<u8>, row: &Row<'_>, size: u32) {
    let queued = row.queued;
    put!(out,
        r#""size":"# size,
        r#","correlation_id":{"internal":"# row.correlation_id,
        r#","external":"# queued.label.map_or(0, |label| u64::from(label.0) + 1),
        r#"},"start_timestamp":"# row.ended.start.0,
        r#","end_timestamp":"# row.ended.end().0,
        r#","dispatch_info":{"size":72,"agent_id":{"handle":"# agent(Some(queued.node)).handle,
        r#"},"queue_id":{"handle":"# row.queue_id,
        r#"},"kernel_id":"# row.kernel.id,
        r#","dispatch_id":"# row.dispatch_id,
        r#","private_segment_size":"# queued.scratch_bytes,
        r#","group_segment_size":"# queued.lds_bytes,
        r#","workgroup_size":{"x":"# queued.workgroup[0],
        r#","y":"# queued.workgroup[1],
        r#","z":"# queued.workgroup[2],
        r#"},"grid_size":{"x":"# queued.grid[0],
        r#","y":"# queued.grid[1],
        r#","z":"# queued.grid[2]
    );
    out.extend_from_slice(b"}}");
}

/// The last member of a dispatch's record, and its end.
fn close_with_stream(out: &mut Vec<u8>, row: &Row<'_>) {
    put!(out, r#","stream_id":{"handle":"# stream(row.queued.stream).handle);
    out.extend_from_slice(b"}}");
}

pub fn dispatch(out: &mut Vec<u8>, row: &Row<'_>) {
    put!(out,
        r#"{"kind":"# DISPATCH.number,
        r#","operation":"# COMPLETE,
        r#","thread_id":"# row.queued.thread.unwrap_or(0)
    );
    out.push(b',');
    dispatch_data(out, row, 184);
    close_with_stream(out, row);
}

/// A counter's id is one more than its column.
pub fn counters(out: &mut Vec<u8>, row: &Row<'_>) -> serde_json::Result<()> {
    #[derive(Serialize)]
    struct Value {
        counter_id: Handle,
        value: Option<f64>,
    }
    let values = row.counters.iter().flat_map(|counter| {
        counter.instances().map(|(_, value)| Value {
            counter_id: Handle {
                handle: counter.column as u64 + 1,
            },
            value: value.real(),
        })
    });
    put!(out, r#"{"thread_id":"# row.queued.thread.unwrap_or(0));
    out.extend_from_slice(br#","dispatch_data":{"#);
    dispatch_data(out, row, 168);
    out.extend_from_slice(br#"},"records":"#);
    serde_json::to_writer(&mut *out, &values.collect::<Vec<_>>())?;
    close_with_stream(out, row);
    Ok(())
}

#[derive(Serialize)]
#[serde(untagged)]
enum Details {
    Call {},
    Hip {
        args: [(); 0],
    },
    Copy {
        dst_agent_id: Handle,
        src_agent_id: Handle,
        bytes: u64,
        stream_id: Handle,
    },
    Allocation {
        agent_id: Handle,
        address: String,
        allocation_size: u64,
        stream_id: Handle,
    },
    Scratch {
        agent_id: Handle,
        queue_id: Handle,
        flags: u32,
        allocation_size: u64,
    },
}

pub fn event(traced: &Traced<'_>) -> impl Serialize {
    #[derive(Serialize)]
    struct Record {
        size: u32,
        kind: u32,
        operation: u32,
        correlation_id: Correlation,
        start_timestamp: u64,
        end_timestamp: u64,
        thread_id: u32,
        #[serde(flatten)]
        details: Details,
    }
    let (size, details) = match traced.event.what {
        EventKind::Call { .. } if traced.kind.group == crate::Group::Hip => {
            (176, Details::Hip { args: [] })
        }
        EventKind::Call { .. } | EventKind::Marker { .. } => (64, Details::Call {}),
        EventKind::Copy {
            source,
            destination,
            bytes,
            stream: on,
        } => (
            96,
            Details::Copy {
                dst_agent_id: agent(destination.node),
                src_agent_id: agent(source.node),
                bytes,
                stream_id: stream(on),
            },
        ),
        EventKind::Allocation {
            place,
            bytes,
            stream: on,
            ..
        } => (
            88,
            Details::Allocation {
                agent_id: agent(place.node),
                address: format!("{:#018x}", place.address),
                allocation_size: bytes,
                stream_id: stream(on),
            },
        ),
        EventKind::Scratch {
            node, flags, bytes, ..
        } => (
            96,
            Details::Scratch {
                agent_id: agent(node),
                queue_id: Handle {
                    handle: traced.queue_id.unwrap_or(0),
                },
                flags,
                allocation_size: bytes,
            },
        ),
    };
    Record {
        size,
        kind: traced.kind.number,
        operation: traced.operation,
        correlation_id: Correlation {
            internal: traced.correlation_id,
            external: 0,
            ancestor: traced.parent_id,
        },
        start_timestamp: traced.event.start.0,
        end_timestamp: traced.event.end().0,
        thread_id: traced.event.thread,
        details,
    }
}
