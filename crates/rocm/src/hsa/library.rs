//! The functions of ROCr that are called by their exported names, and not through its tables.

use std::path::Path;

use crate::hsa::status::Status;
use crate::libraries::load::{LoadError, function, load_for_good, open_loaded};

pub const LIBRARY: &str = "libhsa-runtime64";
pub const FILE_NAMES: [&str; 2] = ["libhsa-runtime64.so.1", "libhsa-runtime64.so"];

type WithoutArguments = unsafe extern "C" fn() -> Status;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Library(#[from] LoadError),
    #[error("ROCr does not start ({0})")]
    Refused(Status),
}

/// Loads and starts the ROCr at `path`, for the rest of the process.
pub fn start(path: &Path) -> Result<(), StartError> {
    let library = load_for_good(path, libc::RTLD_NOW | libc::RTLD_GLOBAL)?;
    // SAFETY: the type is that of hsa.h.
    let status = unsafe { function::<WithoutArguments>(&library, "hsa_init")?() };
    status.result().map_err(StartError::Refused)
}

/// Asks the ROCr at `path` to take more care in relating the GPU's clock to the host's.
///
/// A ROCr before 10.2 has no such function, which is no error.
pub fn ask_for_precise_timestamps(path: &Path) -> Result<(), Status> {
    let Some(library) = open_loaded(path.as_os_str()) else {
        return Ok(());
    };
    let name = "hsa_amd_enable_high_precision_timestamps";
    // SAFETY: the type is that of hsa_ext_amd.h, and the library is open meanwhile.
    unsafe {
        function::<WithoutArguments>(&library, name).map_or(Ok(()), |enable| enable().result())
    }
}
