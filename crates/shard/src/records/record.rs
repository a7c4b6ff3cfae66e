//! Every kind of record.
//!
//! Something new is a variant at the end of an enum, or a field at the very end of a record. Older
//! readers pass over both with a notice, so neither needs a new version of the format.

use serde::{Deserialize, Serialize};

use super::counters::{CounterLayout, Interval};
use super::cpu::CpuRecord;
use super::dispatch::{Ended, Queued, Skipped};
use super::event::{Event, Operations};
use super::ids::{DispatchId, KernelId, LabelId};
use super::kernel::Kernel;
use super::launch_stack::LaunchStackRecord;
use super::notice::Notice;
use super::pc_sampling::{PcBatch, PcDefinition, Placement};
use super::power::PowerReading;
use super::process::{Agent, Library, Process};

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
    /// What the process was asked to record, as JSON.
    Request(String),
    Event(Event<'a>),
    Operations(Operations),
    Label(LabelId, Vec<u8>),
    /// A thread's id and name.
    Thread(u32, String),
    Cpu(CpuRecord),
    Interval(Interval<'a>),
    /// A ROCTx range as it begins. If it ends, an [`Event`] with the same correlation id follows.
    Begun(Event<'a>),
    /// The dispatches that pauses have left out before this one, of the same kernel name and GPU.
    SkippedBefore(DispatchId, Skipped),
    /// All dispatches of a kernel name on a GPU that pauses have left out so far.
    SkippedInAll(KernelId, Skipped),
    /// This dispatch is the first that is recorded after a pause.
    Resumed(DispatchId),
    /// The process has launched a HIP graph, for the first time.
    LaunchedGraph,
    LaunchStack(LaunchStackRecord),
    Power(PowerReading),
    PcDefinition(PcDefinition),
    Placement(Placement),
    PcBatch(PcBatch),
}

impl Record<'_> {
    /// The dispatch that this record is about.
    pub fn dispatch(&self) -> Option<DispatchId> {
        match self {
            Self::Queued(Queued { dispatch, .. })
            | Self::Ended(Ended { dispatch, .. })
            | Self::SkippedBefore(dispatch, _) => Some(*dispatch),
            Self::Process(_)
            | Self::Library(_)
            | Self::Agent(_)
            | Self::Kernel(_)
            | Self::CounterLayout(_)
            | Self::Notice(_)
            | Self::Request(_)
            | Self::Event(_)
            | Self::Operations(_)
            | Self::Label(..)
            | Self::Thread(..)
            | Self::Cpu(_)
            | Self::Interval(_)
            | Self::Begun(_)
            | Self::SkippedInAll(..)
            | Self::Resumed(_)
            | Self::LaunchedGraph
            | Self::LaunchStack(_)
            | Self::Power(_)
            | Self::PcDefinition(_)
            | Self::Placement(_)
            | Self::PcBatch(_) => None,
        }
    }
}
