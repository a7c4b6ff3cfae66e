//! ROCr's function tables. Entries are only ever appended, so an offset holds for a major version.

use std::ffi::c_void;
use std::path::PathBuf;

use super::{
    Agent, Api, DispatchTime, Executable, Interceptor, LIBRARY, Pitched, Pool, Queue, Signal,
    Status, Symbol,
};
use crate::libraries;

/// The major version of the two tables from ROCm 6.0 on.
const MAJOR_VERSION: u32 = 2;
/// The last entry that ROCm 6.2 added. Older versions may not know intercept markers.
const OLDEST_AMD_TABLE: usize = 560;

/// The first step of that table which ROCm 6.4 does not have.
const ROCM_7_STEP: u32 = 6;

#[repr(C)]
struct Version {
    major: u32,
    /// Called the minor version, but it is the table's size in bytes.
    size: u32,
    step: u32,
    _reserved: u32,
}

/// `HsaApiTable`.
#[repr(C)]
pub struct ApiTable {
    _version: Version,
    core: *mut Version,
    amd: *mut Version,
    finalizer: *mut Version,
    image: *mut Version,
    tools: *mut Version,
}

impl ApiTable {
    pub fn is_from_rocm_7_on(&self) -> bool {
        // SAFETY: an `ApiTable` only ever comes from ROCr, whose tables start with their version.
        unsafe { self.amd.as_ref() }
            .is_some_and(|it| (it.major, it.step) >= (MAJOR_VERSION, ROCM_7_STEP))
    }

    /// The entries of one of its tables. ROCm 6.2 has all five, so call this only if [`Self::functions`] succeeds.
    pub fn entries(&mut self, api: Api) -> &mut [usize] {
        let table = match api {
            Api::Core => self.core,
            Api::Amd => self.amd,
            Api::Finalizer => self.finalizer,
            Api::Image => self.image,
            Api::Tools => self.tools,
        };
        // SAFETY: an `ApiTable` only ever comes from ROCr, whose tables start with their version and size.
        unsafe {
            let Some(version) = table.as_ref() else { return &mut [] };
            let count =
                (version.size as usize).saturating_sub(size_of::<Version>()) / size_of::<usize>();
            std::slice::from_raw_parts_mut(table.add(1).cast(), count)
        }
    }

    /// The file of the ROCr that it belongs to. Its entries may be another tool's by now.
    pub fn runtime(&self) -> PathBuf {
        libraries::containing(std::ptr::from_ref(self).addr())
            .or_else(|| libraries::loaded(LIBRARY))
            .unwrap_or_default()
    }
}

type Visitor<T> = unsafe extern "C" fn(T, *mut c_void) -> Status;

macro_rules! functions {
    ($($name:ident @ $table:ident + $offset:literal: fn($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// The entries that were in the tables before our hooks.
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        /// Replacements for table entries.
        #[derive(Default)]
        pub struct Hooks {
            $(pub $name: Option<unsafe extern "C" fn($($argument),*) $(-> $result)?>,)*
        }

        impl ApiTable {
            pub fn functions(&self) -> Result<Functions, String> {
                entry(self.amd, OLDEST_AMD_TABLE)?;
                // SAFETY: `entry` checks that the offset is in a table of the known version.
                Ok(unsafe { Functions { $($name: read(entry(self.$table, $offset)?),)* } })
            }

            /// # Safety
            /// No other thread is calling ROCr, and the hooks do what the functions they replace do.
            pub unsafe fn install(&mut self, hooks: &Hooks) {
                $(if let (Some(hook), Ok(entry)) = (hooks.$name, entry(self.$table, $offset)) {
                    // SAFETY: the caller's promise.
                    unsafe { entry.write(hook as usize) };
                })*
            }
        }
    };
}

functions! {
    init @ core + 16: fn() -> Status;
    shut_down @ core + 24: fn() -> Status;
    system_info @ core + 32: fn(u32, *mut c_void) -> Status;
    iterate_agents @ core + 56: fn(Visitor<Agent>, *mut c_void) -> Status;
    agent_info @ core + 64: fn(Agent, u32, *mut c_void) -> Status;
    queue_create @ core + 72: fn(Agent, u32, u32, *mut c_void, *mut c_void, u32, u32, *mut *mut Queue) -> Status;
    queue_destroy @ core + 88: fn(*mut Queue) -> Status;
    load_read_index @ core + 104: fn(*const Queue) -> u64;
    load_write_index @ core + 128: fn(*const Queue) -> u64;
    add_write_index_acq_rel @ core + 184: fn(*const Queue, u64) -> u64;
    add_write_index_acquire @ core + 192: fn(*const Queue, u64) -> u64;
    add_write_index_relaxed @ core + 200: fn(*const Queue, u64) -> u64;
    add_write_index_release @ core + 208: fn(*const Queue, u64) -> u64;
    memory_allocate @ core + 280: fn(Pool, usize, *mut *mut c_void) -> Status;
    memory_free @ core + 288: fn(*mut c_void) -> Status;
    signal_destroy @ core + 320: fn(Signal) -> Status;
    signal_load @ core + 336: fn(Signal) -> i64;
    signal_store @ core + 352: fn(Signal, i64);
    signal_wait_relaxed @ core + 360: fn(Signal, u32, i64, u64, u32) -> i64;
    signal_subtract @ core + 552: fn(Signal, i64);
    executable_destroy @ core + 688: fn(Executable) -> Status;
    symbol_info @ core + 760: fn(Symbol, u32, *mut c_void) -> Status;
    iterate_symbols @ core + 768:
        fn(Executable, unsafe extern "C" fn(Executable, Symbol, *mut c_void) -> Status, *mut c_void) -> Status;
    extension_table @ core + 800: fn(u16, u16, usize, *mut c_void) -> Status;
    set_profiler_enabled @ amd + 32: fn(*mut Queue, i32) -> Status;
    set_copies_timed @ amd + 40: fn(bool) -> Status;
    dispatch_time @ amd + 48: fn(Agent, Signal, *mut DispatchTime) -> Status;
    copy_time @ amd + 56: fn(Signal, *mut DispatchTime) -> Status;
    async_handler @ amd + 72: fn(Signal, u32, i64, unsafe extern "C" fn(i64, *mut c_void) -> bool, *mut c_void) -> Status;
    async_function @ amd + 80: fn(unsafe extern "C" fn(*mut c_void), *mut c_void) -> Status;
    pool_info @ amd + 104: fn(Pool, u32, *mut c_void) -> Status;
    iterate_pools @ amd + 112: fn(Agent, Visitor<Pool>, *mut c_void) -> Status;
    pool_allocate @ amd + 120: fn(Pool, usize, u32, *mut *mut c_void) -> Status;
    pool_free @ amd + 128: fn(*mut c_void) -> Status;
    copy @ amd + 136: fn(u64, Agent, u64, Agent, u64, u32, *const Signal, Signal) -> Status;
    copy_on_engine @ amd + 144: fn(u64, Agent, u64, Agent, u64, u32, *const Signal, Signal, u32, bool) -> Status;
    agent_pool_info @ amd + 160: fn(Agent, Pool, u32, *mut c_void) -> Status;
    allow_access @ amd + 168: fn(u32, *const Agent, *const u32, *const c_void) -> Status;
    signal_create @ amd + 280: fn(i64, u32, *const Agent, u64, *mut Signal) -> Status;
    intercept_create @ amd + 312: fn(Agent, u32, u32, *mut c_void, *mut c_void, u32, u32, *mut *mut Queue) -> Status;
    intercept_register @ amd + 320: fn(*mut Queue, Interceptor, *mut c_void) -> Status;
    queue_set_priority @ amd + 328: fn(*mut Queue, u32) -> Status;
    copy_rectangle @ amd + 336:
        fn(*const Pitched, usize, *const Pitched, usize, *const [u32; 3], Agent, u32, u32, *const Signal, Signal) -> Status;
    virtual_create @ amd + 472: fn(Pool, usize, u32, u64, *mut u64) -> Status;
    virtual_release @ amd + 480: fn(u64) -> Status;
}

fn entry(table: *mut Version, offset: usize) -> Result<*mut usize, String> {
    // SAFETY: an `ApiTable` only ever comes from ROCr, whose tables start with their version.
    let version = unsafe { table.as_ref() }.ok_or("a function table is missing")?;
    if version.major > MAJOR_VERSION {
        return Err(format!(
            "its function tables have version {}, which is newer than ROCm 7's",
            version.major
        ));
    }
    if version.major < MAJOR_VERSION || (version.size as usize) < offset + size_of::<usize>() {
        return Err("it is older than ROCm 6.2".to_owned());
    }
    Ok(table.wrapping_byte_add(offset).cast())
}

/// # Safety
/// `entry` holds a function pointer of type `F`.
unsafe fn read<F>(entry: *mut usize) -> F {
    // SAFETY: the caller's promise.
    unsafe { entry.cast::<F>().read() }
}
