//! The records of rocprofv3's JSON. Their sizes are those of the SDK's structs, which some readers expect to find.

use serde::Serialize;
use shard::{NodeId, StreamId, What};

use crate::groups::DISPATCH;
use crate::row::{Row, Traced};

const COMPLETE: u32 = 2;

#[derive(Serialize)]
pub struct Handle {
    pub handle: u64,
}

/// 0 is none.
pub fn agent(node: Option<NodeId>) -> Handle {
    Handle { handle: node.map_or(0, |node| u64::from(node.0) + 1) }
}

fn stream(stream: Option<StreamId>) -> Handle {
    Handle { handle: stream.unwrap_or_default().0.into() }
}

#[derive(Serialize)]
struct Correlation {
    internal: u64,
    external: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    ancestor: Option<u64>,
}

#[derive(Serialize)]
struct Triple {
    x: u64,
    y: u64,
    z: u64,
}

#[derive(Serialize)]
struct DispatchInfo {
    size: u32,
    agent_id: Handle,
    queue_id: Handle,
    kernel_id: usize,
    dispatch_id: u64,
    private_segment_size: u32,
    group_segment_size: u32,
    workgroup_size: Triple,
    grid_size: Triple,
}

#[derive(Serialize)]
struct DispatchData {
    size: u32,
    correlation_id: Correlation,
    start_timestamp: u64,
    end_timestamp: u64,
    dispatch_info: DispatchInfo,
}

/// A renamed kernel's external id is one more than its label's.
fn dispatch_data(row: &Row<'_>, size: u32) -> DispatchData {
    let (queued, triple) = (row.queued, |[x, y, z]: [u64; 3]| Triple { x, y, z });
    DispatchData {
        size,
        correlation_id: Correlation {
            internal: row.correlation_id,
            external: queued.label.map_or(0, |label| u64::from(label.0) + 1),
            ancestor: None,
        },
        start_timestamp: row.ended.start.0,
        end_timestamp: row.ended.end().0,
        dispatch_info: DispatchInfo {
            size: 72,
            agent_id: agent(Some(queued.node)),
            queue_id: Handle { handle: row.queue_id },
            kernel_id: row.kernel.id,
            dispatch_id: row.dispatch_id,
            private_segment_size: queued.scratch_bytes,
            group_segment_size: queued.lds_bytes,
            workgroup_size: triple(queued.workgroup.map(u64::from)),
            grid_size: triple(queued.grid),
        },
    }
}

pub fn dispatch(row: &Row<'_>) -> impl Serialize {
    #[derive(Serialize)]
    struct Record {
        kind: u32,
        operation: u32,
        thread_id: u32,
        #[serde(flatten)]
        data: DispatchData,
        stream_id: Handle,
    }
    Record {
        kind: DISPATCH.number,
        operation: COMPLETE,
        thread_id: row.queued.thread.unwrap_or(0),
        data: dispatch_data(row, 184),
        stream_id: stream(row.queued.stream),
    }
}

/// A counter's id is one more than its column.
pub fn counters(row: &Row<'_>) -> impl Serialize {
    #[derive(Serialize)]
    struct Value {
        counter_id: Handle,
        value: Option<f64>,
    }
    #[derive(Serialize)]
    struct Record {
        thread_id: u32,
        dispatch_data: DispatchData,
        records: Vec<Value>,
        stream_id: Handle,
    }
    let values = row.counters.iter().flat_map(|counter| {
        counter.instances().map(|(_, value)| Value {
            counter_id: Handle { handle: counter.column as u64 + 1 },
            value: value.real(),
        })
    });
    Record {
        thread_id: row.queued.thread.unwrap_or(0),
        dispatch_data: dispatch_data(row, 168),
        records: values.collect(),
        stream_id: stream(row.queued.stream),
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Details {
    Call {},
    Hip { args: [(); 0] },
    Copy { dst_agent_id: Handle, src_agent_id: Handle, bytes: u64, stream_id: Handle },
    Allocation { agent_id: Handle, address: String, allocation_size: u64, stream_id: Handle },
    Scratch { agent_id: Handle, queue_id: Handle, flags: u32, allocation_size: u64 },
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
        What::Call { .. } if traced.kind.group == crate::Group::Hip => {
            (176, Details::Hip { args: [] })
        }
        What::Call { .. } | What::Marker { .. } => (64, Details::Call {}),
        What::Copy { source, destination, bytes, stream: on } => (
            96,
            Details::Copy {
                dst_agent_id: agent(destination.node),
                src_agent_id: agent(source.node),
                bytes,
                stream_id: stream(on),
            },
        ),
        What::Allocation { place, bytes, stream: on, .. } => (
            88,
            Details::Allocation {
                agent_id: agent(place.node),
                address: format!("{:#018x}", place.address),
                allocation_size: bytes,
                stream_id: stream(on),
            },
        ),
        What::Scratch { node, flags, bytes, .. } => (
            96,
            Details::Scratch {
                agent_id: agent(node),
                queue_id: Handle { handle: traced.queue_id.unwrap_or(0) },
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
            ancestor: Some(traced.parent_id),
        },
        start_timestamp: traced.event.start.0,
        end_timestamp: traced.event.end().0,
        thread_id: traced.event.thread,
        details,
    }
}
