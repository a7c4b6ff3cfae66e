//! A loaded SDK: its version, its functions, and handing it the runtimes' tables.

use std::env;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};

use libloading::os::unix::Library;

use crate::libraries::load::{LoadError, function, load_for_good};
use crate::libraries::loaded::loaded;
use crate::release::{Release, SdkVersion};
use crate::sdk::abi::Abi;
use crate::sdk::error::Error;
use crate::sdk::files::{DEFINITION_FILES, DEFINITIONS_FOLDER, DEFINITIONS_VARIABLE, LIBRARY};
use crate::sdk::layout::STATUS_SUCCESS;

pub const OLD_COUNTING_SERVICE: &str =
    "rocprofiler_configure_callback_dispatch_profile_counting_service";

/// Unless this is 0, an SDK from 1.3.2 on keeps each queue's write index itself, and hands packets
/// on at the hardware's doorbell. It does so with no client too. It takes an intercept queue's
/// doorbell for none, so that queue never runs.
pub const INTERPOSITION_VARIABLE: &str = "ROCPROFILER_QUEUE_INTERPOSITION";

fn is_interposition_off() -> bool {
    env::var_os(INTERPOSITION_VARIABLE).is_some_and(|value| value == "0")
}

/// Has any SDK that gets ROCr's tables from now on use intercept queues.
///
/// # Safety
/// As for [`env::set_var`]. The SDK sets variables at the same moments.
pub unsafe fn turn_interposition_off() {
    if !is_interposition_off() {
        // SAFETY: the caller's promise.
        unsafe { env::set_var(INTERPOSITION_VARIABLE, "0") };
    }
}

/// `rocprofiler_status_t`.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
#[must_use]
pub struct Status(c_int);

pub const SUCCESS: Status = Status(STATUS_SUCCESS);

/// A runtime's function tables, as rocprofiler-register hands them over.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub name: &'a CStr,
    pub version: u64,
    pub instance: u64,
    pub addresses: &'a [usize],
}

/// A loaded SDK. It is never unloaded.
pub struct Sdk {
    pub path: PathBuf,
    pub version: SdkVersion,
    /// What this SDK can do.
    pub release: &'static Release,
    library: Library,
}

impl Sdk {
    /// Loads the SDK at `path`, which starts nothing.
    pub fn load(path: &Path) -> Result<&'static Self, Error> {
        // As rocprofiler-register loads it, since other clients may look for its symbols.
        let library = load_for_good(path, libc::RTLD_GLOBAL | libc::RTLD_LAZY)?;
        let mut version = SdkVersion(0, 0, 0);
        // After a failure the version stays 0.0.0, which `abi` refuses.
        // SAFETY: this function has had the same type in every version.
        let _ = unsafe {
            let get: unsafe extern "C" fn(*mut u32, *mut u32, *mut u32) -> Status =
                function(&library, "rocprofiler_get_version")?;
            get(&mut version.0, &mut version.1, &mut version.2)
        };
        let path = loaded(LIBRARY)
            .filter(|_| path.is_relative())
            .unwrap_or(path.to_owned());
        Ok(Box::leak(Box::new(Self {
            path,
            version,
            release: Release::of_sdk(version),
            library,
        })))
    }

    /// The layouts of this SDK's records, if they are known.
    pub fn abi(&self) -> Result<Abi, Error> {
        // SAFETY: only the function's address is taken.
        let old_service = unsafe { function::<usize>(&self.library, OLD_COUNTING_SERVICE) };
        Abi::of(self.version, old_service.is_ok())
    }

    /// Whether the SDK leaves queues plain unless dispatches are counted. See
    /// [`INTERPOSITION_VARIABLE`].
    pub fn traces_without_intercept_queues(&self) -> bool {
        self.release.sdk_interposes_queues && !is_interposition_off()
    }

    /// Gives the SDK a runtime's tables, which it fills with functions of its own. Returns whether
    /// it took them.
    ///
    /// # Safety
    /// The tables are what their name says, and stay where they are.
    pub unsafe fn set_tables(&self, tables: Tables<'_>) -> bool {
        type Set = unsafe extern "C" fn(*const c_char, u64, u64, *const usize, u64) -> c_int;
        let Tables {
            name,
            version,
            instance,
            addresses,
        } = tables;
        // SAFETY: the caller's promise, and the type is the one that rocprofiler-register calls.
        unsafe {
            self.function::<Set>(&["rocprofiler_set_api_table"])
                .is_ok_and(|set| {
                    set(
                        name.as_ptr(),
                        version,
                        instance,
                        addresses.as_ptr(),
                        addresses.len() as u64,
                    ) == 0
                })
        }
    }

    /// The SDK aborts the process if it is asked about counters and its definitions are missing.
    pub fn check_definitions(&self) -> Result<(), Error> {
        let own = self.path.with_file_name("..").join(DEFINITIONS_FOLDER);
        let name = DEFINITION_FILES
            .into_iter()
            .find(|name| own.join(name).is_file());
        let folder = env::var_os(DEFINITIONS_VARIABLE).map_or(own, PathBuf::from);
        match name {
            Some(name) if folder.join(name).is_file() => Ok(()),
            None if DEFINITION_FILES
                .iter()
                .any(|name| folder.join(name).is_file()) =>
            {
                Ok(())
            }
            _ => Err(Error::DefinitionsMissing(folder)),
        }
    }

    /// The function under the first of its names that this version has.
    ///
    /// # Safety
    /// `F` is its pointer type.
    pub(super) unsafe fn function<F: Copy>(&self, names: &[&'static str]) -> Result<F, Error> {
        // SAFETY: the caller's promise, and the library stays.
        let found = names
            .iter()
            .find_map(|name| unsafe { function(&self.library, name) }.ok());
        found.ok_or(LoadError::MissingFunction(names[0]).into())
    }

    /// Status numbers moved between versions, so only the SDK can say what one means.
    pub(super) fn check(&self, doing: &'static str, status: Status) -> Result<(), Error> {
        if status == SUCCESS {
            return Ok(());
        }
        // SAFETY: it returns a static string, or null.
        let cause = unsafe {
            let describe: unsafe extern "C" fn(Status) -> *const c_char =
                self.function(&["rocprofiler_get_status_string"])?;
            text(describe(status))
        };
        Err(Error::CallFailed { doing, cause })
    }
}

/// # Safety
/// `pointer` is null or a C string.
pub unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }
        .to_string_lossy()
        .into_owned()
}

/// The callback for the SDK's queries that hand over an array.
///
/// # Safety
/// There are `count` items, and `list` points to a `Vec<T>`.
pub unsafe extern "C" fn collect<Owner, T: Copy>(
    _: Owner,
    items: *const T,
    count: usize,
    list: *mut c_void,
) -> Status {
    if count > 0 {
        // SAFETY: the SDK passes `count` items, and the vector that its caller gave it.
        unsafe {
            (*list.cast::<Vec<T>>()).extend_from_slice(std::slice::from_raw_parts(items, count))
        };
    }
    SUCCESS
}
