//! The events of the first rocprof. Each is a row of its database, with the columns as arguments.

use serde::Deserialize;

use super::pytorch::direction;
use super::trace::{Activity, Event, Kind, Shape, Size, Trace};
use crate::json::Loose;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Row<'a> {
    #[serde(rename = "BeginNs")]
    start: Loose<'a>,
    #[serde(rename = "EndNs")]
    end: Loose<'a>,
    #[serde(rename = "dev-id", alias = "gpu-id")]
    device: Loose<'a>,
    #[serde(rename = "queue-id")]
    queue: Loose<'a>,
    tid: Loose<'a>,
    grd: Loose<'a>,
    wgr: Loose<'a>,
    lds: Loose<'a>,
}

/// An event's `pid` is its section of the timeline. Those of HSA's calls and of barriers are not
/// read.
pub fn kind_of(event: &Event) -> Option<Kind> {
    if !event.cat.spelling().is_empty() || !event.args.spelling().contains("\"BeginNs\"") {
        return None;
    }
    match event.pid.whole()? {
        0 => Some(Kind::Marker),
        1 => Some(Kind::Copy),
        2 => Some(Kind::Call),
        6..512 => Some(Kind::Kernel),
        _ => None,
    }
}

pub fn add(trace: &mut Trace, event: &Event, kind: Kind) {
    let row: Row = event.args.parse().unwrap_or_default();
    let name = event.name.text();
    let name = if kind == Kind::Copy {
        direction(&name)
    } else {
        &name
    };
    let [start, end] = [row.start, row.end].map(|time| i64::try_from(time.whole()?).ok());
    let is_on_gpu = matches!(kind, Kind::Kernel | Kind::Copy);
    let activity = Activity {
        kind,
        name: trace.names.number(name),
        start,
        nanoseconds: start.zip(end).map(|(start, end)| end - start),
        correlation_id: 0,
        lane: if is_on_gpu { row.queue } else { row.tid }
            .whole()
            .unwrap_or(0),
        device: row.device.whole(),
    };
    let size = Size {
        shape: row
            .grd
            .whole()
            .zip(row.wgr.small())
            .map(|(items, size)| Shape {
                grid: [items, 1, 1],
                workgroup: [size, 1, 1],
            }),
        lds_bytes: row.lds.small(),
        copied_bytes: None,
    };
    match is_on_gpu {
        true => trace.on_gpus.push((activity, size)),
        false => trace.host.push(activity),
    }
}
