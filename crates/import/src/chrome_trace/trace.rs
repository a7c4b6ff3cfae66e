//! What is kept of one trace's events.

use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::json::Loose;
use crate::stream::Names;

/// An event as the file has it.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Event<'a> {
    pub ph: Loose<'a>,
    pub cat: Loose<'a>,
    pub name: Loose<'a>,
    pub pid: Loose<'a>,
    pub tid: Loose<'a>,
    pub ts: Loose<'a>,
    pub dur: Loose<'a>,
    pub args: Loose<'a>,
}

impl Event<'_> {
    /// Whether it has a start and a duration.
    pub fn is_complete(&self) -> bool {
        self.ph.spelling() == "X"
    }
}

#[derive(Clone, Copy)]
pub struct Shape {
    /// In work-items.
    pub grid: [u64; 3],
    pub workgroup: [u32; 3],
}

/// What is known of the size of a kernel or a copy, from its own event or from its call's.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub shape: Option<Shape>,
    pub lds_bytes: Option<u32>,
    pub copied_bytes: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Kernel,
    Copy,
    Call,
    Marker,
}

#[derive(Clone, Copy)]
pub struct Activity {
    pub kind: Kind,
    /// Its number among the trace's names.
    pub name: usize,
    /// In nanoseconds after the trace's base time.
    pub start: Option<i64>,
    pub nanoseconds: Option<i64>,
    /// 0 if there is none.
    pub correlation_id: u64,
    /// The stream of a kernel or a copy, or the thread of a call or a marker.
    pub lane: u64,
    pub device: Option<u64>,
}

#[derive(Default)]
pub struct Trace {
    pub names: Names,
    pub host: Vec<Activity>,
    pub on_gpus: Vec<(Activity, Size)>,
    /// By correlation id, what calls say of the work that they queued.
    pub sizes: FxHashMap<u64, Size>,
}
