//! The records of rocprofv3's JSON. Their sizes are those of the SDK's structs, which some readers
//! expect to find.

use recording::trace_groups::DISPATCH;
use recording::{Dispatch, Sample, Span, TraceGroup};
use serde::Serialize;
use serde_json::json;
use shard::cpu::StackId;
use shard::{EventKind, LabelId, StreamId};

use crate::rocprofv3::{Handle, agent_handle};

/// The operation of a dispatch that has ended.
const COMPLETE: u32 = 2;

fn stream_handle(stream: Option<StreamId>) -> Handle {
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

/// Appends each text, and the integer after it. serde would spend most of a merge on escaping the
/// keys.
macro_rules! put {
    ($out:ident $(, $text:literal $number:expr)*) => {$(
        $out.extend_from_slice($text.as_bytes());
        $out.extend_from_slice(itoa::Buffer::new().format($number).as_bytes());
    )*};
}

/// The external correlation id of the kernels that a range renames. 0 is for none.
pub fn external_id(label: LabelId) -> u64 {
    u64::from(label.0) + 1
}

/// Appends the members that a dispatch's record and its counters' record have in common.
fn dispatch_data(out: &mut Vec<u8>, dispatch: &Dispatch<'_>, size: u32) {
    let queued = dispatch.queued;
    let agent = agent_handle(Some(queued.node)).handle;
    put!(out,
        r#""size":"# size,
        r#","correlation_id":{"internal":"# dispatch.correlation_id,
        r#","external":"# queued.label.map_or(0, external_id),
        r#"},"start_timestamp":"# dispatch.start,
        r#","end_timestamp":"# dispatch.end(),
        r#","dispatch_info":{"size":72,"agent_id":{"handle":"# agent,
        r#"},"queue_id":{"handle":"# dispatch.queue_id,
        r#"},"kernel_id":"# dispatch.kernel.id,
        r#","dispatch_id":"# dispatch.dispatch_id,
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

/// Appends the last member of a dispatch's record, and its end.
fn close_with_stream(out: &mut Vec<u8>, dispatch: &Dispatch<'_>) {
    put!(out, r#","stream_id":{"handle":"# stream_handle(dispatch.queued.stream).handle);
    out.extend_from_slice(b"}}");
}

pub fn dispatch(out: &mut Vec<u8>, dispatch: &Dispatch<'_>) {
    put!(out,
        r#"{"kind":"# DISPATCH.number,
        r#","operation":"# COMPLETE,
        r#","thread_id":"# dispatch.queued.thread.unwrap_or(0)
    );
    out.push(b',');
    dispatch_data(out, dispatch, 184);
    if let Some(stack) = dispatch.queued.stack {
        put!(out, r#","launch_stack":"# stack.0);
    }
    close_with_stream(out, dispatch);
}

/// A counter's id is one more than its column.
pub fn counters(out: &mut Vec<u8>, dispatch: &Dispatch<'_>) -> serde_json::Result<()> {
    #[derive(Serialize)]
    struct Value {
        counter_id: Handle,
        value: Option<f64>,
    }
    let values = dispatch.counters.iter().flat_map(|counter| {
        counter.instances().map(|(_, value)| Value {
            counter_id: Handle {
                handle: counter.column as u64 + 1,
            },
            value: value.real(),
        })
    });
    put!(out, r#"{"thread_id":"# dispatch.queued.thread.unwrap_or(0));
    out.extend_from_slice(br#","dispatch_data":{"#);
    dispatch_data(out, dispatch, 168);
    out.extend_from_slice(br#"},"records":"#);
    serde_json::to_writer(&mut *out, &values.collect::<Vec<_>>())?;
    close_with_stream(out, dispatch);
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
        #[serde(skip_serializing_if = "Option::is_none")]
        launch_stack: Option<StackId>,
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

pub fn span(span: &Span<'_>) -> impl Serialize {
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
    let (size, details) = match span.event.what {
        EventKind::Call { .. } if span.kind.group == TraceGroup::Hip => {
            (176, Details::Hip { args: [] })
        }
        EventKind::Call { .. } | EventKind::Marker { .. } => (64, Details::Call {}),
        EventKind::Copy {
            source,
            destination,
            bytes,
            stream,
            stack,
        } => (
            96,
            Details::Copy {
                dst_agent_id: agent_handle(destination.node),
                src_agent_id: agent_handle(source.node),
                bytes,
                stream_id: stream_handle(stream),
                launch_stack: stack,
            },
        ),
        EventKind::Allocation {
            place,
            bytes,
            stream,
            ..
        } => (
            88,
            Details::Allocation {
                agent_id: agent_handle(place.node),
                address: format!("{:#018x}", place.address),
                allocation_size: bytes,
                stream_id: stream_handle(stream),
            },
        ),
        EventKind::Scratch {
            node, flags, bytes, ..
        } => (
            96,
            Details::Scratch {
                agent_id: agent_handle(node),
                queue_id: Handle {
                    handle: span.queue_id.unwrap_or(0),
                },
                flags,
                allocation_size: bytes,
            },
        ),
    };
    Record {
        size,
        kind: span.kind.number,
        operation: span.operation,
        correlation_id: Correlation {
            internal: span.correlation_id,
            external: 0,
            ancestor: span.parent_id,
        },
        start_timestamp: span.start(),
        end_timestamp: span.end(),
        thread_id: span.event.thread,
        details,
    }
}

/// rocprofv3 has no such record.
pub fn sample(sample: &Sample<'_>) -> impl Serialize {
    let values = sample
        .values
        .iter()
        .map(|measured| (measured.name, measured.value.real()));
    json!({
        "agent_id": agent_handle(Some(sample.node)),
        "start_timestamp": sample.start,
        "end_timestamp": sample.end,
        "values": values.collect::<serde_json::Value>(),
    })
}
