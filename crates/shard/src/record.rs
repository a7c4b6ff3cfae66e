//! The records of a shard.
//!
//! Variants and fields are encoded by position, so their order is part of the format. Something
//! new is a variant at the end of its enum, or a field at the very end of a record: see `payload.rs`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::event::{Event, LabelId, Operations};
use crate::host::HostRecord;

/// Numbers a process's dispatches from 1, in the order that they were queued.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct DispatchId(pub u64);

/// One loaded copy of a kernel, within a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KernelId(pub u32);

/// Numbers a process's queues from 1, in the order that they were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct QueueId(pub u32);

/// Numbers a process's HIP streams from 1. The default stream, or none, is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StreamId(pub u32);

/// An agent's number in the KFD topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LayoutId(pub u32);

/// Nanoseconds on the host's `CLOCK_BOOTTIME`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record<'a> {
    Process(Box<Process>),
    Library(Library),
    Agent(Box<Agent>),
    Kernel(Kernel),
    CounterLayout(CounterLayout),
    Notice(Notice),
    Queued(Queued),
    Ended(Ended<'a>),
    /// A [`crate::Request`] as JSON.
    Request(String),
    Event(Event<'a>),
    Operations(Operations),
    Label(LabelId, Vec<u8>),
    /// A thread's id and name.
    Thread(u32, String),
    Host(HostRecord),
    Interval(Interval<'a>),
    /// A ROCTx range as it begins. If it ends, an [`Event`] with the same correlation id follows.
    Begun(Event<'a>),
    /// Comes with a dispatch: the launches of its kernel's name on its GPU since the last one that was recorded.
    Resumed(DispatchId, Skipped),
    /// All such launches of a kernel's name on its GPU so far.
    SkippedInAll(KernelId, Skipped),
}

impl Record<'_> {
    /// The dispatch that this record is about.
    pub fn dispatch(&self) -> Option<DispatchId> {
        match self {
            Self::Queued(Queued { dispatch, .. })
            | Self::Ended(Ended { dispatch, .. })
            | Self::Resumed(dispatch, _) => Some(*dispatch),
            _ => None,
        }
    }
}

/// The way in which the tool library follows a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Hsa,
    Sdk,
}

impl fmt::Display for Backend {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Hsa => "hsa",
            Self::Sdk => "sdk",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: u32,
    pub hostname: String,
    pub rank: Option<Rank>,
    pub program: String,
    pub command: Vec<String>,
    /// `None` for the launcher, whose shard has the samples of all the processes that it ran.
    pub backend: Option<Backend>,
    /// When recording began.
    pub started: Timestamp,
    /// The same moment in nanoseconds since 1970, which relates the clocks of different hosts.
    pub started_unix: u64,
}

/// A process's place in a parallel job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank {
    pub index: u32,
    pub world_size: Option<u32>,
}

/// A part of ROCm that the process had loaded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Library {
    pub name: String,
    /// With links resolved, so that the file name shows the version.
    pub path: String,
}

/// A CPU or GPU of the process's host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub node: NodeId,
    /// The position among the nodes that the process may read.
    pub logical_node: u32,
    /// The position among the readable nodes of the same type.
    pub type_index: u32,
    pub is_gpu: bool,
    /// A GPU's architecture, such as `gfx942`, or a CPU's model.
    pub name: String,
    pub product_name: String,
    pub model_name: String,
    pub pci_address: Option<String>,
    /// The node's KFD properties, and constants derived from them.
    pub properties: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub id: KernelId,
    pub node: NodeId,
    /// The symbol of the kernel's descriptor: its mangled name and `.kd`.
    pub symbol: Vec<u8>,
    pub code_hash: u64,
    pub resources: Resources,
    pub metadata: Option<KernelMetadata>,
}

/// The compiler's exact counts, where a kernel descriptor has only what is allocated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelMetadata {
    /// Where AGPRs share a file with VGPRs, both and the gap between them.
    pub vector_registers: u32,
    pub agprs: u32,
    pub sgprs: u32,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    pub wave_size: u32,
}

/// What a kernel takes of a compute unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Resources {
    Unknown,
    /// The kernel descriptor's 64 bytes.
    Descriptor(Vec<u8>),
    /// rocprofiler-sdk's reading of a descriptor that was out of reach.
    Reported {
        vgprs: u32,
        agprs: u32,
        sgprs: u32,
        static_lds_bytes: u32,
    },
}

/// A hardware event that a block of the GPU is programmed to count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterEvent {
    pub name: String,
    pub block: String,
    pub event: u32,
    /// 1 to add it up over every fourth cycle, 2 over every cycle, else 0.
    pub accumulate: u32,
}

/// What each value in a [`CounterValues`] is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterLayout {
    pub id: LayoutId,
    pub counters: Vec<Counter>,
    /// One for each value, in their order.
    pub instances: Vec<Instance>,
}

impl CounterLayout {
    /// Each value's index, its counter, and its position along each of these dimensions.
    pub fn positions<const N: usize>(
        &self,
        axes: [&str; N],
    ) -> impl Iterator<Item = (usize, &str, [Option<u32>; N])> {
        self.instances
            .iter()
            .enumerate()
            .filter_map(move |(index, instance)| {
                let counter = self.counters.get(instance.counter as usize)?;
                let along = |axis: &str| {
                    let place = counter
                        .dimensions
                        .iter()
                        .position(|dimension| dimension.name == axis)?;
                    instance.position.get(place).copied()
                };
                Some((index, counter.name.as_str(), axes.map(along)))
            })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    pub name: String,
    pub dimensions: Vec<Dimension>,
    /// Whether its values are the bits of floats, as those from another tool's file are.
    pub is_real: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dimension {
    /// In rocprofv3's spelling, such as `DIMENSION_XCC`.
    pub name: String,
    pub size: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    /// An index into the layout's counters.
    pub counter: u32,
    /// The position in each of that counter's dimensions.
    pub position: Vec<u32>,
}

/// A problem that the tool library met, for the launcher to report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Notice {
    pub kind: NoticeKind,
    pub text: String,
    /// Names the problem for scripts, whatever the text says. It is empty in format 1.
    pub code: String,
}

impl Notice {
    /// Each crate has an enum of the codes of its own notices.
    pub fn new(kind: NoticeKind, code: impl Into<&'static str>, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
            code: code.into().to_owned(),
        }
    }

    /// Whether this says what an `earlier` one of the same process does, but for the number after "at least".
    pub fn updates(&self, earlier: &Self) -> bool {
        fn around_number(text: &str) -> Option<(&str, &str)> {
            let (before, rest) = text.split_once("at least ")?;
            Some((
                before,
                rest.trim_start_matches(|it: char| it.is_ascii_digit()),
            ))
        }
        around_number(&self.text).is_some_and(|own| Some(own) == around_number(&earlier.text))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum NoticeKind {
    /// Nothing is missing.
    Warning,
    /// Something that was asked for was not recorded.
    Loss,
    /// A loss after which dispatches were traced without their counters.
    NoCounters,
    /// Why the tool did as it did, for those who ask.
    Detail,
}

/// A dispatch, noted before the GPU can see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Queued {
    pub dispatch: DispatchId,
    pub kernel: KernelId,
    pub node: NodeId,
    pub queue: QueueId,
    pub stream: Option<StreamId>,
    pub thread: Option<u32>,
    /// In work-items.
    pub grid: [u64; 3],
    pub workgroup: [u32; 3],
    /// Static and dynamic together, per workgroup.
    pub lds_bytes: u32,
    /// Per work-item.
    pub scratch_bytes: u32,
    /// That of the call which launched it, or 0 if nothing but kernels is traced.
    pub correlation: u64,
    pub label: Option<LabelId>,
}

/// Launches that have no records, because recording was paused. They are counted only where passes are joined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    /// In the pauses that the program makes through ROCTx.
    pub by_program: u64,
    /// Outside those, by the collection periods or the control file.
    pub by_switch: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ended<'a> {
    pub dispatch: DispatchId,
    pub start: Timestamp,
    pub nanoseconds: u64,
    pub counters: Option<CounterValues<'a>>,
}

impl Ended<'_> {
    pub fn end(&self) -> Timestamp {
        Timestamp(self.start.0.saturating_add(self.nanoseconds))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterValues<'a> {
    pub layout: LayoutId,
    pub values: Cow<'a, [u64]>,
}

/// What a whole GPU counted in one stretch of time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval<'a> {
    pub node: NodeId,
    pub start: Timestamp,
    pub nanoseconds: u64,
    pub counters: CounterValues<'a>,
}
