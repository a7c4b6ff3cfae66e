//! Why a call fails, and the status that the C interface gives for it.

use backends::{FollowError, event_sets};
use rocm::topology::NoTopology;
use rocm::{hsa, sdk};

/// The numbers are those of the header.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub enum Status {
    Ok = 0,
    BadArgument = 1,
    UnknownCounter = 2,
    TooMany = 3,
    WrongOrder = 4,
    Busy = 5,
    Runtime = 6,
}

/// A `cause` that is text comes from the `counters` crate, whose errors are not all `Clone`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("a pointer is null")]
    NullPointer,
    #[error("{0} is not a mode")]
    UnknownMode(i32),
    #[error("a set has 1 to {0} names")]
    NumberOfNames(usize),
    #[error("it takes room for {0} values")]
    NumberOfValues(usize),
    #[error("set {0} is not open")]
    NotOpen(u64),
    #[error("the set is of the process that this one was forked from")]
    SetOfParent,
    #[error("device {device} is out of range; this machine has {count}")]
    DeviceOutOfRange { device: u32, count: usize },
    #[error("counter {index} is out of range; device {device} has {count}")]
    CounterOutOfRange {
        index: u32,
        device: u32,
        count: usize,
    },

    #[error("{cause}")]
    NoCatalog { cause: String },
    #[error("{cause}")]
    MalformedName { cause: String },
    #[error("{}: {fault}", name.escape_debug())]
    UnusableName { name: String, fault: NameFault },
    #[error("{name}: {cause}")]
    NoValues { name: String, cause: String },
    #[error(
        "these counters need {sets} sets on device {device}, which counts at most {limits} \
         counters at once"
    )]
    TooMany {
        sets: usize,
        device: u32,
        limits: String,
    },

    #[error("the set is running already")]
    AlreadyRunning,
    #[error("the set has not been started")]
    NotStarted,
    #[error("the set is not running")]
    NotRunning,

    #[error(
        "no GPU runtime is loaded; link HIP, or import the package that has it, before opening a \
         set"
    )]
    NoRuntime,
    #[error(
        "the GPU runtime started without this library. Load the library earlier, and not only in \
         a forked child; under another profiler, set HSA_TOOLS_ROCPROFILER_V1_TOOLS=1"
    )]
    LoadedLate,
    #[error("this ROCr cannot be followed: {0}")]
    NotFollowed(FollowError),
    #[error(transparent)]
    Start(#[from] hsa::StartError),
    #[error(transparent)]
    Topology(#[from] NoTopology),
    #[error(transparent)]
    DefinitionsMissing(#[from] sdk::Error),
    #[error("{cause}")]
    DefinitionsUnreadable { cause: String },
    #[error(transparent)]
    Counting(#[from] event_sets::Error),
    #[error("the library has a bug")]
    Panicked,
}

/// Why a name that is well formed cannot be counted.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NameFault {
    #[error("this process cannot use device {device}, only {usable:?}")]
    UnusableDevice { device: u32, usable: Vec<u32> },
    #[error("add :device=N, since this process can use devices {0:?}")]
    NoDevice(Vec<u32>),
    /// `hint` names similar counters, or says where the known ones come from.
    #[error("{arch} has no such counter; {hint}")]
    Unknown { arch: String, hint: String },
    #[error("{cause}")]
    Unresolved { cause: String },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn status(&self) -> Status {
        match self {
            Self::NullPointer
            | Self::UnknownMode(_)
            | Self::NumberOfNames(_)
            | Self::NumberOfValues(_)
            | Self::NotOpen(_)
            | Self::SetOfParent
            | Self::DeviceOutOfRange { .. }
            | Self::CounterOutOfRange { .. } => Status::BadArgument,
            Self::NoCatalog { .. }
            | Self::MalformedName { .. }
            | Self::UnusableName { .. }
            | Self::NoValues { .. } => Status::UnknownCounter,
            Self::TooMany { .. } => Status::TooMany,
            Self::AlreadyRunning | Self::NotStarted | Self::NotRunning => Status::WrongOrder,
            Self::Counting(error) if error.is_busy() => Status::Busy,
            Self::NoRuntime
            | Self::LoadedLate
            | Self::NotFollowed(_)
            | Self::Start(_)
            | Self::Topology(_)
            | Self::DefinitionsMissing(_)
            | Self::DefinitionsUnreadable { .. }
            | Self::Counting(_)
            | Self::Panicked => Status::Runtime,
        }
    }
}
