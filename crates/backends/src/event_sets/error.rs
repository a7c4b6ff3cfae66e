//! Why an event set cannot count on a GPU.

use crate::device::error::DeviceError;
use crate::runtime::error::{CounterError, FollowError};

/// Something else that has a GPU's counters.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum User {
    #[error("rocprof-rs --pmc, which this program runs under")]
    Launch,
    #[error("another event set or rocprof-rs, in this process or another")]
    Claimant,
    #[error("another profiler")]
    Profiler,
    #[error("another event set of this thread")]
    SetOfThisThread,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the counters of device {device} are in use by {user}")]
    InUse { device: u32, user: User },
    #[error(
        "another tool has wrapped this process's queues, so a set cannot intercept; use sampling \
         mode"
    )]
    QueuesWrapped,
    #[error("the GPU runtime has not started")]
    NotStarted,
    #[error("the GPU runtime has shut down since the set was opened")]
    ShutDown,
    #[error("this process cannot use device {0}")]
    UnusableDevice(u32),
    #[error("the values would be too low: a queue was destroyed with dispatches in flight")]
    DispatchLost,
    /// With the text of the runtime's first loss.
    #[error("the values would be too low: {0}")]
    Loss(&'static str),
    #[error(transparent)]
    Runtime(#[from] FollowError),
    #[error(transparent)]
    Counters(#[from] CounterError),
    #[error(transparent)]
    Device(#[from] DeviceError),
}

impl Error {
    /// Whether something else is in the way, and nothing has failed.
    pub fn is_busy(&self) -> bool {
        matches!(self, Self::InUse { .. } | Self::QueuesWrapped)
    }
}
