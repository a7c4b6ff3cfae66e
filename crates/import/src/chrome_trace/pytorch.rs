//! The events of PyTorch's profiler, on AMD's GPUs and on NVIDIA's.

use serde::Deserialize;

use super::trace::{Activity, Event, Kind, Shape, Size, Trace};
use crate::json::Loose;

/// The most work-items that a workgroup can have.
const LARGEST_WORKGROUP: u64 = 1024;
/// These calls take the grid in work-items, and all others in workgroups.
const LAUNCHES_BY_WORK_ITEM: [&str; 2] = ["hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel"];

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Arguments<'a> {
    correlation: Loose<'a>,
    device: Loose<'a>,
    stream: Loose<'a>,
    grid: Loose<'a>,
    block: Loose<'a>,
    #[serde(rename = "shared memory")]
    shared_memory: Loose<'a>,
    bytes: Loose<'a>,
    size: Loose<'a>,
}

impl Arguments<'_> {
    /// Zeros stand for what the profiler could not find out.
    fn shape(&self, is_in_work_items: bool) -> Option<Shape> {
        let axes = |list: Loose| {
            let [x, y, z] = list.parse::<[Loose; 3]>()?.map(Loose::small);
            Some([x?, y?, z?])
        };
        let [sides, workgroup] = [axes(self.grid)?, axes(self.block)?];
        let items = workgroup
            .map(u64::from)
            .into_iter()
            .fold(1, u64::saturating_mul);
        let grid = [0, 1, 2].map(|axis| match is_in_work_items {
            true => u64::from(sides[axis]),
            false => u64::from(sides[axis]) * u64::from(workgroup[axis]),
        });
        ((1..=LARGEST_WORKGROUP).contains(&items) && !grid.contains(&0))
            .then_some(Shape { grid, workgroup })
    }

    fn size(&self, name: &str) -> Size {
        let is_in_work_items = LAUNCHES_BY_WORK_ITEM.iter().any(|it| name.starts_with(it));
        Size {
            shape: self.shape(is_in_work_items),
            lds_bytes: self.shared_memory.small(),
            copied_bytes: self.bytes.whole().or(self.size.whole()),
        }
    }
}

/// The categories have had other names before PyTorch 1.13, and annotations were operators.
pub fn kind_of(event: &Event) -> Option<Kind> {
    let is_annotation = || {
        let starts = ["ProfilerStep#", "Optimizer."];
        starts
            .iter()
            .any(|it| event.name.spelling().starts_with(it))
    };
    let is_named_as_copy = || {
        let starts = ["MEMORY_COPY_", "CopyHostTo", "CopyDeviceTo"];
        starts
            .iter()
            .any(|it| event.name.spelling().starts_with(it))
    };
    match event.cat.spelling() {
        // Some builds for ROCm give copies the category of kernels.
        "kernel" | "Kernel" if is_named_as_copy() => Some(Kind::Copy),
        "kernel" | "Kernel" => Some(Kind::Kernel),
        "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset" => Some(Kind::Copy),
        "cuda_runtime" | "cuda_driver" | "Runtime" => Some(Kind::Call),
        "user_annotation" => Some(Kind::Marker),
        "cpu_op" | "Operator" if is_annotation() => Some(Kind::Marker),
        _ => None,
    }
}

/// What an event is one of, if it is the host's work and no analysis needs it.
pub fn unread_kind_of(event: &Event) -> Option<&'static str> {
    match event.cat.spelling() {
        "cpu_op" | "Operator" => Some("PyTorch's operators"),
        "python_function" => Some("calls of Python functions"),
        _ => None,
    }
}

/// rocprofv3's name for what PyTorch calls `Memcpy HtoD (Pinned -> Device)`, or ROCm's older
/// tools `CopyHostToDevice`.
pub fn direction(name: &str) -> &'static str {
    let name = name.to_ascii_lowercase().replace('_', "");
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    if has(&["memset", "fill"]) {
        "MEMORY_COPY_FILL"
    } else if has(&["htoh", "hosttohost"]) {
        "MEMORY_COPY_HOST_TO_HOST"
    } else if has(&["hto", "hostto"]) {
        "MEMORY_COPY_HOST_TO_DEVICE"
    } else if has(&["toh", "tohost"]) {
        "MEMORY_COPY_DEVICE_TO_HOST"
    } else if has(&["tod", "toa", "ptop", "todevice"]) {
        "MEMORY_COPY_DEVICE_TO_DEVICE"
    } else {
        "MEMORY_COPY_UNKNOWN_DIRECTION"
    }
}

/// A process, thread or stream, which old traces give as `stream 7`.
fn lane(id: Loose) -> Option<u64> {
    let number = id.spelling().rsplit(' ').next()?;
    number.trim_start_matches('-').parse().ok()
}

pub fn add(trace: &mut Trace, event: &Event, kind: Kind) {
    let arguments: Arguments = event.args.parse().unwrap_or_default();
    let name = event.name.text();
    let size = arguments.size(&name);
    let name = match kind {
        Kind::Copy => direction(&name),
        Kind::Kernel if name.is_empty() => "<unknown kernel>",
        _ => &name,
    };
    let mut activity = Activity {
        kind,
        name: trace.names.number(name),
        start: event.ts.nanoseconds(),
        nanoseconds: event.dur.nanoseconds(),
        correlation_id: arguments.correlation.whole().unwrap_or(0),
        lane: lane(event.tid).unwrap_or(0),
        device: None,
    };
    match kind {
        Kind::Kernel | Kind::Copy => {
            activity.lane = arguments.stream.whole().unwrap_or(activity.lane);
            activity.device = arguments.device.whole().or(lane(event.pid)).or(Some(0));
            trace.on_gpus.push((activity, size));
        }
        Kind::Call | Kind::Marker => {
            let says_any = size.shape.is_some() || size.copied_bytes.is_some();
            if says_any && activity.correlation_id != 0 {
                trace.sizes.insert(activity.correlation_id, size);
            }
            trace.host.push(activity);
        }
    }
}
