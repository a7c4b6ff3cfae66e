//! Why a whole GPU cannot be counted, or no longer.

use std::io;
use std::sync::Arc;

use rocm::aqlprofile;
use rocm::hsa::Status;

use crate::runtime::error::CounterError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum DeviceError {
    #[error("the requested counters are not known for it")]
    UnknownCounters,
    #[error(transparent)]
    Counters(#[from] CounterError),
    #[error("aqlprofile does not enable counting on a queue in the way that is known")]
    NoEnablingCommand,
    #[error("ROCr refused a queue for the counters ({0})")]
    NoQueue(Status),
    #[error("the GPU cannot be claimed: {0}")]
    NoClaim(Arc<io::Error>),
    #[error("cannot start a thread: {0}")]
    NoThread(Arc<io::Error>),
    #[error("the GPU or its runtime does not answer")]
    NoAnswer,
    #[error(transparent)]
    Unreadable(#[from] aqlprofile::Error),
    #[error("the counters went backwards, so another profiler has restarted them")]
    Restarted,
    #[error("the counters have stopped")]
    Stopped,
}
