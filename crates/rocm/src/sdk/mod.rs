//! rocprofiler-sdk, for a client that has none of its headers. Its versions' differences end here.

pub mod abi;
mod client;
mod counters;
#[cfg(test)]
mod tests;

use std::env;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};

use libloading::os::unix::Library;

use crate::libraries::{self, function};
use abi::{Abi, Version};
pub use client::{Client, Context, has_ended};
pub use counters::{Agent, Config, Counter, CounterId, Definition, Dimension};

/// The start of its file name. Its companions' names go on with a hyphen.
pub const LIBRARY: &str = "librocprofiler-sdk.so";
/// Runtime packages may lack the link that has no version.
const FILE_NAMES: [&str; 3] = [
    "librocprofiler-sdk.so.1",
    "librocprofiler-sdk.so.0",
    LIBRARY,
];
const OLD_COUNTING_SERVICE: &str =
    "rocprofiler_configure_callback_dispatch_profile_counting_service";

/// Its counter definitions, from the newest name to the oldest.
pub const DEFINITION_FILES: [&str; 3] = ["config.yaml", "counter_defs.yaml", "basic_counters.xml"];
pub const DEFINITIONS_FOLDER: &str = "share/rocprofiler-sdk";
pub const DEFINITIONS_VARIABLE: &str = "ROCPROFILER_METRICS_PATH";

/// Unless this is 0, an SDK from 1.3.2 on keeps each queue's write index itself, and hands packets on at the hardware's
/// doorbell. It does so with no client too. It takes an intercept queue's doorbell for none, so that queue never runs.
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

#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
#[must_use]
struct Status(c_int);

const SUCCESS: Status = Status(0);

/// A runtime's function tables, as rocprofiler-register hands them over.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub name: &'a CStr,
    pub version: u64,
    pub instance: u64,
    pub addresses: &'a [usize],
}

/// The first SDK in these folders.
pub fn find(folders: &[PathBuf]) -> Option<PathBuf> {
    libraries::find(folders, &FILE_NAMES)
}

/// The file of counter definitions that the user's variable names, if it is set.
pub fn named_definitions() -> Result<Option<PathBuf>, String> {
    let Some(folder) = env::var_os(DEFINITIONS_VARIABLE).filter(|folder| !folder.is_empty()) else {
        return Ok(None);
    };
    let missing = || {
        format!(
            "{DEFINITIONS_VARIABLE} names {}, which has no counter_defs.yaml or config.yaml",
            folder.display()
        )
    };
    libraries::find(&[PathBuf::from(&folder)], &DEFINITION_FILES)
        .map(Some)
        .ok_or_else(missing)
}

/// The counter definitions of the first installation that has any, given the folders of their libraries.
pub fn installed_definitions(folders: &[PathBuf]) -> Option<PathBuf> {
    let beside = |folder: &PathBuf| {
        // /opt/rocm/lib may be a link into a release that has its own share.
        let both = [folder.canonicalize().ok()?, folder.clone()];
        let shares = both
            .iter()
            .filter_map(|it| Some(it.parent()?.join(DEFINITIONS_FOLDER)));
        libraries::find(&shares.collect::<Vec<_>>(), &DEFINITION_FILES)
    };
    folders.iter().find_map(beside)
}

/// A loaded SDK. It is never unloaded.
pub struct Sdk {
    pub path: PathBuf,
    pub version: Version,
    library: Library,
}

impl Sdk {
    /// Loads it, which starts nothing.
    pub fn load(path: &Path) -> Result<&'static Self, String> {
        // As rocprofiler-register loads it, since other clients may look for its symbols.
        let library = libraries::load_for_good(path, libc::RTLD_GLOBAL | libc::RTLD_LAZY)?;
        let mut version = Version(0, 0, 0);
        // SAFETY: this function has had the same type in every version.
        let _ = unsafe {
            let get: unsafe extern "C" fn(*mut u32, *mut u32, *mut u32) -> Status =
                function(&library, "rocprofiler_get_version")?;
            get(&mut version.0, &mut version.1, &mut version.2)
        };
        let path = libraries::loaded(LIBRARY)
            .filter(|_| path.is_relative())
            .unwrap_or(path.to_owned());
        Ok(Box::leak(Box::new(Self {
            path,
            version,
            library,
        })))
    }

    /// Its layouts, if they are known.
    pub fn abi(&self) -> Result<Abi, String> {
        // SAFETY: only the function's address is taken.
        Abi::of(
            self.version,
            unsafe { function::<usize>(&self.library, OLD_COUNTING_SERVICE) }.is_ok(),
        )
    }

    pub fn is_for_rocm_7(&self) -> bool {
        self.version.0 > 0
    }

    /// From ROCm 10 on, it tells its aqlprofile which compute units a Radeon has.
    pub fn knows_cu_bitmap(&self) -> bool {
        self.version >= Version(1, 3, 5)
    }

    /// Before 0.6, the packet that reads counters may overtake the kernel.
    pub fn omits_barrier_bits(&self) -> bool {
        self.version < Version(0, 6, 0)
    }

    /// Up to 1.1 it counts with a separate aqlprofile, which aborts unless ROCr can open it too.
    pub fn counts_through_rocr(&self) -> bool {
        self.version < Version(1, 2, 0)
    }

    /// Whether it leaves queues plain unless dispatches are counted. See [`INTERPOSITION_VARIABLE`].
    pub fn traces_without_intercept_queues(&self) -> bool {
        self.version >= Version(1, 3, 2) && !is_interposition_off()
    }

    /// Gives it a runtime's tables, which it fills with functions of its own. Returns whether it took them.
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

    /// It aborts the process if it is asked about counters and its definitions are missing.
    pub fn check_definitions(&self) -> Result<(), String> {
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
            _ => Err(format!(
                "its counter definitions are not in {}",
                folder.display()
            )),
        }
    }

    /// The function under the first of its names that this version has.
    ///
    /// # Safety
    /// `F` is its pointer type.
    unsafe fn function<F: Copy>(&self, names: &[&str]) -> Result<F, String> {
        // SAFETY: the caller's promise, and the library stays.
        let found = names
            .iter()
            .find_map(|name| unsafe { function(&self.library, name) }.ok());
        found.ok_or_else(|| format!("it has no {}", names[0]))
    }

    /// Status numbers moved between versions, so only the SDK can say what one means.
    fn check(&self, doing: &str, status: Status) -> Result<(), String> {
        if status == SUCCESS {
            return Ok(());
        }
        // SAFETY: it returns a static string, or null.
        let cause = unsafe {
            let describe: unsafe extern "C" fn(Status) -> *const c_char =
                self.function(&["rocprofiler_get_status_string"])?;
            text(describe(status))
        };
        Err(format!("it failed to {doing}: {cause}"))
    }
}

/// # Safety
/// `pointer` is null or a C string.
unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }
        .to_string_lossy()
        .into_owned()
}

/// The callback for the SDK's queries that hand over an array: `list` points to a `Vec<T>`.
unsafe extern "C" fn collect<Owner, T: Copy>(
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
