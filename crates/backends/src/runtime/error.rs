//! Why a ROCr cannot be followed, or a GPU's counters cannot be set up.

use std::io;
use std::sync::Arc;

use rocm::hsa::{Status, TableError};
use rocm::release::SdkVersion;
use rocm::topology::NoTopology;
use rocm::{aqlprofile, sdk};

/// In the messages, "it" is the application's ROCr.
#[derive(Clone, Debug, thiserror::Error)]
pub enum FollowError {
    #[error("it gave no function tables")]
    NoTables,
    #[error(transparent)]
    Tables(#[from] TableError),
    #[error("it has no loader extension ({0})")]
    NoLoader(Status),
    #[error("it does not describe its GPUs ({0})")]
    NoGpus(Status),
    #[error("it has no clock ({0})")]
    NoClock(Status),
    #[error(transparent)]
    Topology(#[from] NoTopology),
    #[error("{0}")]
    NoRecorder(Arc<io::Error>),
    #[error("rocprofiler-sdk {version} cannot be used: {cause}")]
    Sdk {
        version: SdkVersion,
        cause: sdk::Error,
    },
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum CounterError {
    #[error(
        "{cause}; install hsa-amd-aqlprofile (libhsa-amd-aqlprofile64-1 on Debian), or point \
         {way_to_name_rocm} at a ROCm that has it"
    )]
    NoAqlprofile {
        cause: aqlprofile::Error,
        way_to_name_rocm: &'static str,
    },
    #[error(transparent)]
    Aqlprofile(#[from] aqlprofile::Error),
}
