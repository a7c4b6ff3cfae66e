//! ROCr, the HSA runtime, as a tool sees it: through the function tables that `OnLoad` is given.
//!
//! Handles are addresses in ROCr. As in C, a handle is live from the call that returns it to the
//! call that destroys it, so the functions that take one are `unsafe`.

mod agents;
mod api;
mod copy;
mod descriptor;
pub(crate) mod functions;
pub(crate) mod handles;
mod library;
mod loader;
mod marker;
pub(crate) mod packet;
mod pointer;
mod query;
mod queue;
mod signal;
mod staging;
pub(crate) mod status;
mod submit;
mod system;
mod table;

pub use agents::{GpuAgent, HostPools, Owner};
pub use api::{Api, ScratchAllocated, ScratchEvent};
pub use copy::{CopyEnd, CopyOperation, DEVICE_TO_HOST, HOST_TO_DEVICE, Pitched, Transfer};
pub use descriptor::QueueDescriptor;
pub use functions::{Functions, Hooks, Interceptor, PacketWriter, QueueCreate, SignalHandler};
pub use handles::{Agent, DispatchTime, Executable, LoadedCodeObject, Pool, Signal, Symbol};
pub use library::{FILE_NAMES, LIBRARY, StartError, ask_for_precise_timestamps, start};
pub use loader::{LoadedCode, Loader};
pub use marker::RingListener;
pub use packet::{Dispatch, Packet, PacketKind};
pub use pointer::{Memory, PointerInfo};
pub use queue::{
    COOPERATIVE_QUEUE, HIGH_PRIORITY, MULTI_PRODUCER_QUEUE, NORMAL_PRIORITY, QUEUE_DOORBELL,
    QUEUE_HARDWARE_ID, QUEUE_USE_COUNT, Queue, QueueAlias, TOOL_QUEUE,
};
pub use signal::{EQUAL, LESS_THAN, WAIT_BLOCKED, meets_condition};
pub use staging::{StagingBuffer, UnknownLayout};
pub use status::Status;
pub use system::nanoseconds;
pub use table::{ApiTable, Novelty, TableError};

pub(crate) fn facts() -> Vec<crate::declare::Fact> {
    [
        agents::constant_facts(),
        api::struct_facts(),
        copy::constant_facts(),
        copy::struct_facts(),
        descriptor::constant_facts(),
        descriptor::struct_facts(),
        functions::signature_facts(),
        handles::struct_facts(),
        loader::constant_facts(),
        loader::struct_facts(),
        marker::constant_facts(),
        packet::constant_facts(),
        packet::struct_facts(),
        pointer::constant_facts(),
        pointer::struct_facts(),
        queue::constant_facts(),
        queue::struct_facts(),
        signal::constant_facts(),
        signal::struct_facts(),
        staging::constant_facts(),
        staging::struct_facts(),
        status::constant_facts(),
        system::constant_facts(),
        table::constant_facts(),
        table::struct_facts(),
        table::table_facts(),
    ]
    .concat()
}
