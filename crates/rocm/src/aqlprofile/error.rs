//! Why aqlprofile cannot count.

use std::path::PathBuf;

use crate::hsa::status::Status;
use crate::libraries::load::LoadError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} was not found")]
    NotFound(&'static str),
    #[error("{} cannot be used: {cause}", path.display())]
    Unusable { path: PathBuf, cause: Box<Self> },
    #[error("it would load a second ROCr")]
    SecondRuntime,
    #[error(transparent)]
    Library(#[from] LoadError),
    #[error("aqlprofile does not know {arch} ({status})")]
    UnknownGpu { arch: String, status: Status },
    #[error("aqlprofile knows no {0} block on this GPU")]
    UnknownBlock(String),
    #[error("this GPU's {block} block has no event {event}")]
    UnknownEvent { block: String, event: u32 },
    #[error("this GPU counts at most {slots} {block} counters at once")]
    TooManyEvents { block: String, slots: u32 },
    #[error("the GPU can reach no fine-grained host memory")]
    NoHostMemory,
    #[error("aqlprofile refused to build the counter packets ({0})")]
    PacketsRefused(Status),
    #[error("aqlprofile cannot read counters ({0})")]
    Unreadable(Status),
    #[error("aqlprofile read an event that was not asked for")]
    UnrequestedEvent,
}
