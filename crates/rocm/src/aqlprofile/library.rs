//! Finding and loading aqlprofile.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::aqlprofile::abi::{
    AgentInfo, Allocate, AxisVisitor, CopyBytes, Event, Free, IterateData, Packets, Profile,
};
use crate::aqlprofile::error::Error;
use crate::hsa::status::Status;
use crate::libraries::linkage::needs_another_runtime;
use crate::libraries::load::{function, load_for_good};
use crate::libraries::loaded::loaded;
use crate::search::folders_of_this_process;

pub const FILE_NAMES: [&str; 2] = ["libhsa-amd-aqlprofile64.so.1", "libhsa-amd-aqlprofile64.so"];

/// Held around every call into aqlprofile, which guards only some of its tables.
pub fn exclusively() -> MutexGuard<'static, ()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A loaded aqlprofile. It is never unloaded.
pub struct Aqlprofile {
    pub path: PathBuf,
    pub(super) register_agent: unsafe extern "C" fn(*mut u64, *const AgentInfo) -> Status,
    pub(super) register_agent_info:
        Option<unsafe extern "C" fn(*mut u64, *const AgentInfo, u32) -> Status>,
    pub(super) pmc_info: unsafe extern "C" fn(*const Profile, u32, *mut c_void) -> Status,
    pub(super) create_packets: unsafe extern "C" fn(
        *mut u64,
        *mut Packets,
        Profile,
        Allocate,
        Free,
        CopyBytes,
        *mut c_void,
    ) -> Status,
    pub(super) iterate_data: IterateData,
    pub(super) validate: unsafe extern "C" fn(u64, *const Event, *mut bool) -> Status,
    pub(super) iterate_coordinates:
        unsafe extern "C" fn(u64, Event, u64, AxisVisitor, *mut c_void) -> Status,
}

impl Aqlprofile {
    /// Loads, for good, the first aqlprofile that works with the ROCr already loaded from
    /// `runtime`.
    pub fn load(rocm_root: Option<&Path>, runtime: &Path) -> Result<Self, Error> {
        let folders = folders_of_this_process(rocm_root, Some(runtime));
        let on_disk = folders
            .iter()
            .flat_map(|folder| FILE_NAMES.map(|name| folder.join(name)));
        let mut first_refusal = None;
        for path in loaded("libhsa-amd-aqlprofile64")
            .into_iter()
            .chain(on_disk)
            .filter(|path| path.exists())
        {
            match Self::load_file(&path, runtime) {
                Ok(library) => return Ok(library),
                Err(cause) => first_refusal.get_or_insert(Error::Unusable {
                    path,
                    cause: Box::new(cause),
                }),
            };
        }
        Err(first_refusal.unwrap_or(Error::NotFound(FILE_NAMES[0])))
    }

    fn load_file(path: &Path, runtime: &Path) -> Result<Self, Error> {
        if needs_another_runtime(path, runtime) {
            return Err(Error::SecondRuntime);
        }
        Self::open(path)
    }

    /// Loads the aqlprofile at `path`, and with it whichever ROCr it needs.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let library = load_for_good(path, libc::RTLD_NOW)?;
        // SAFETY: the types are those of aql_profile_v2.h, and the library is never unloaded.
        unsafe {
            Ok(Self {
                path: path.to_owned(),
                register_agent: function(&library, "aqlprofile_register_agent")?,
                register_agent_info: function(&library, "aqlprofile_register_agent_info").ok(),
                pmc_info: function(&library, "aqlprofile_get_pmc_info")?,
                create_packets: function(&library, "aqlprofile_pmc_create_packets")?,
                iterate_data: function(&library, "aqlprofile_pmc_iterate_data")?,
                validate: function(&library, "aqlprofile_validate_pmc_event")?,
                iterate_coordinates: function(&library, "aqlprofile_iterate_event_coord")?,
            })
        }
    }
}
