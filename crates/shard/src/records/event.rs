//! What is traced besides kernels.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::cpu::StackId;
use super::ids::{NodeId, QueueId, StreamId, Timestamp};
use super::launch_stack::if_present;

/// Something that can be traced.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
pub enum Domain {
    HsaCore,
    HsaAmd,
    HsaImage,
    HsaFinalizer,
    HipRuntime,
    HipCompiler,
    Marker,
    MarkerControl,
    Rccl,
    RocDecode,
    RocJpeg,
    Copy,
    Allocation,
    Scratch,
}

/// The names of an API's functions, by operation number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operations {
    pub domain: Domain,
    pub names: Vec<String>,
}

/// A call, marker, copy or allocation. It is recorded when it has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event<'a> {
    pub thread: u32,
    /// From 1 in each process. A copy or an allocation has the id of the call that made it.
    pub correlation: u64,
    /// How much lower the id of the call or range around it is, or 0 if there is none.
    pub parent_distance: u64,
    pub start: Timestamp,
    pub nanoseconds: u64,
    pub what: EventKind<'a>,
}

impl Event<'_> {
    pub fn end(&self) -> Timestamp {
        Timestamp(self.start.0.saturating_add(self.nanoseconds))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum EventKind<'a> {
    Call {
        domain: Domain,
        operation: u32,
    },
    Marker {
        kind: MarkerKind,
        text: Cow<'a, [u8]>,
    },
    Copy {
        source: Place,
        destination: Place,
        bytes: u64,
        stream: Option<StreamId>,
        /// The stack that asked for it.
        #[serde(
            skip_serializing_if = "Option::is_none",
            deserialize_with = "if_present"
        )]
        stack: Option<StackId>,
    },
    /// Freed memory has no node and no size.
    Allocation {
        is_free: bool,
        is_virtual: bool,
        place: Place,
        bytes: u64,
        stream: Option<StreamId>,
    },
    Scratch {
        operation: ScratchOperation,
        node: Option<NodeId>,
        queue: Option<QueueId>,
        flags: u32,
        bytes: u64,
    },
}

impl EventKind<'_> {
    pub fn domain(&self) -> Domain {
        match self {
            Self::Call { domain, .. } => *domain,
            Self::Marker { .. } => Domain::Marker,
            Self::Copy { .. } => Domain::Copy,
            Self::Allocation { .. } => Domain::Allocation,
            Self::Scratch { .. } => Domain::Scratch,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub node: Option<NodeId>,
    pub address: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum MarkerKind {
    Mark,
    /// Pushed and popped by one thread.
    ThreadRange,
    /// Started and stopped by any.
    ProcessRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ScratchOperation {
    Allocate,
    Free,
    Reclaim,
}
