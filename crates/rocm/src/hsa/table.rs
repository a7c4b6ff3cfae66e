//! ROCr's function tables. Entries are only ever appended, so an offset holds for a major version.

use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{
    Agent, Api, CopyOperation, DispatchTime, Executable, Interceptor, LIBRARY, NEWEST_RELEASE,
    Pitched, PointerInfo, Pool, Queue, QueueDescriptor, Signal, SignalHandler, Status, Symbol,
};
use crate::libraries;

/// The major version of the two tables from ROCm 6.0 on.
const MAJOR_VERSION: u32 = 2;

/// The first step of that table which ROCm 6.4 does not have.
const ROCM_7_STEP: u32 = 6;
/// The step that added `hsa_amd_queue_create`, in ROCm 10.0.
const ROCM_10_STEP: u32 = 0x10;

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
    version: Version,
    core: *mut Version,
    amd: *mut Version,
    finalizer: *mut Version,
    image: *mut Version,
    tools: *mut Version,
}

impl ApiTable {
    /// The major version and the step of the table of AMD's extensions.
    fn amd_version(&self) -> (u32, u32) {
        // SAFETY: an `ApiTable` only ever comes from ROCr, whose tables start with their version.
        unsafe { self.amd.as_ref() }.map_or((0, 0), |version| (version.major, version.step))
    }

    pub fn is_from_rocm_7_on(&self) -> bool {
        self.amd_version() >= (MAJOR_VERSION, ROCM_7_STEP)
    }

    /// Whether this is ROCm 7.0 to 7.14. Some of those releases have too small a [staging buffer](super::StagingBuffer).
    pub fn is_from_rocm_7(&self) -> bool {
        self.is_from_rocm_7_on() && self.amd_version() < (MAJOR_VERSION, ROCM_10_STEP)
    }

    /// Says how the tables differ from the newest that are known, if they are newer still.
    pub fn novelty(&self) -> Option<String> {
        let (major, _) = self.amd_version();
        let unknown = |api: Api| self.entries(api).len().saturating_sub(api.known_length());
        let difference = match Api::ALL.into_iter().map(unknown).sum() {
            _ if major > MAJOR_VERSION => format!("its function tables have version {major}"),
            0 => return None,
            1 => "its function tables have 1 more entry".to_owned(),
            count => format!("its function tables have {count} more entries"),
        };
        Some(format!(
            "the application's ROCr is newer than {NEWEST_RELEASE} ({difference})"
        ))
    }

    fn part(&self, api: Api) -> *mut Version {
        // A pointer past the end of an old ROCr's struct is not read.
        let is_present = |offset: usize| offset < self.version.size as usize;
        match api {
            Api::Core => self.core,
            Api::Amd => self.amd,
            Api::Finalizer => self.finalizer,
            Api::Image => self.image,
            Api::Tools if is_present(std::mem::offset_of!(Self, tools)) => self.tools,
            Api::Tools => std::ptr::null_mut(),
        }
    }

    /// The entries of one of its tables, which other threads may be calling through.
    pub fn entries(&self, api: Api) -> &[AtomicUsize] {
        let table = self.part(api);
        // SAFETY: an `ApiTable` only ever comes from ROCr, whose tables start with their version and size.
        unsafe {
            let Some(version) = table.as_ref() else {
                return &[];
            };
            let count =
                (version.size as usize).saturating_sub(size_of::<Version>()) / size_of::<usize>();
            std::slice::from_raw_parts(table.add(1).cast(), count)
        }
    }

    /// The entries of all five tables, one table after another.
    pub fn all_entries(&self) -> impl Iterator<Item = &AtomicUsize> {
        Api::ALL.into_iter().flat_map(|api| self.entries(api))
    }

    /// A copy of the five tables that is never freed, for a tool to change while the application calls through these.
    pub fn duplicate(&self) -> &'static mut Self {
        /// # Safety
        /// `table` is null or starts with its size.
        unsafe fn leak(table: *const Version, least_bytes: usize) -> *mut Version {
            // SAFETY: the caller's promise.
            let Some(version) = (unsafe { table.as_ref() }) else {
                return std::ptr::null_mut();
            };
            let count = (version.size as usize).max(size_of::<Version>()) / size_of::<usize>();
            // SAFETY: as above. The table consists of aligned words.
            let words = unsafe { std::slice::from_raw_parts(table.cast::<AtomicUsize>(), count) };
            let mut copy: Vec<usize> = words.iter().map(|it| it.load(Ordering::Relaxed)).collect();
            copy.resize(count.max(least_bytes / size_of::<usize>()), 0);
            copy.leak().as_mut_ptr().cast()
        }
        // SAFETY: an `ApiTable` and each of its tables start with their size, and the copy has room for a `Self`.
        unsafe {
            let copy =
                &mut *leak(std::ptr::from_ref(self).cast(), size_of::<Self>()).cast::<Self>();
            [copy.core, copy.amd, copy.finalizer, copy.image, copy.tools] =
                Api::ALL.map(|api| leak(self.part(api), 0));
            copy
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
    (
        $($name:ident @ $table:ident + $offset:literal: fn($($argument:ty),*) $(-> $result:ty)?;)*
        [after ROCm 7.2]
        $($later:ident @ amd + $later_offset:literal: fn($($later_argument:ty),*) -> Status;)*
    ) => {
        /// The entries that were in the tables before our hooks.
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            $(pub $later: Option<unsafe extern "C" fn($($later_argument),*) -> Status>,)*
        }

        /// Replacements for table entries. Those that a runtime has no entry for are left out.
        #[derive(Default)]
        pub struct Hooks {
            $(pub $name: Option<unsafe extern "C" fn($($argument),*) $(-> $result)?>,)*
            $(pub $later: Option<unsafe extern "C" fn($($later_argument),*) -> Status>,)*
        }

        impl ApiTable {
            pub fn functions(&self) -> Result<Functions, String> {
                // SAFETY: `entry` checks that the offset is in a table of the known version.
                Ok(unsafe { Functions {
                    $($name: read(entry(self.$table, $offset)?),)*
                    $($later: entry(self.amd, $later_offset).ok().and_then(|entry| read(entry)),)*
                } })
            }

            /// # Safety
            /// No other thread is calling through this table, and the hooks do what the functions they replace do.
            pub unsafe fn install(&mut self, hooks: &Hooks) {
                // SAFETY: the caller's promise.
                unsafe {
                    $(replace(entry(self.$table, $offset), hooks.$name.map(|hook| hook as usize));)*
                    $(replace(entry(self.amd, $later_offset), hooks.$later.map(|hook| hook as usize));)*
                }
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
    soft_queue_create @ core + 80: fn(Pool, u32, u32, u32, Signal, *mut *mut Queue) -> Status;
    queue_destroy @ core + 88: fn(*mut Queue) -> Status;
    load_read_index @ core + 104: fn(*const Queue) -> u64;
    load_write_index @ core + 128: fn(*const Queue) -> u64;
    cas_write_index_acq_rel @ core + 152: fn(*const Queue, u64, u64) -> u64;
    cas_write_index_acquire @ core + 160: fn(*const Queue, u64, u64) -> u64;
    cas_write_index_relaxed @ core + 168: fn(*const Queue, u64, u64) -> u64;
    cas_write_index_release @ core + 176: fn(*const Queue, u64, u64) -> u64;
    add_write_index_acq_rel @ core + 184: fn(*const Queue, u64) -> u64;
    add_write_index_acquire @ core + 192: fn(*const Queue, u64) -> u64;
    add_write_index_relaxed @ core + 200: fn(*const Queue, u64) -> u64;
    add_write_index_release @ core + 208: fn(*const Queue, u64) -> u64;
    memory_allocate @ core + 280: fn(Pool, usize, *mut *mut c_void) -> Status;
    memory_free @ core + 288: fn(*mut c_void) -> Status;
    signal_destroy @ core + 320: fn(Signal) -> Status;
    signal_load @ core + 336: fn(Signal) -> i64;
    signal_store_relaxed @ core + 344: fn(Signal, i64);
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
    async_handler @ amd + 72: fn(Signal, u32, i64, SignalHandler, *mut c_void) -> Status;
    async_function @ amd + 80: fn(unsafe extern "C" fn(*mut c_void), *mut c_void) -> Status;
    queue_set_cu_mask @ amd + 96: fn(*const Queue, u32, *const u32) -> Status;
    pool_info @ amd + 104: fn(Pool, u32, *mut c_void) -> Status;
    iterate_pools @ amd + 112: fn(Agent, Visitor<Pool>, *mut c_void) -> Status;
    pool_allocate @ amd + 120: fn(Pool, usize, u32, *mut *mut c_void) -> Status;
    pool_free @ amd + 128: fn(*mut c_void) -> Status;
    copy @ amd + 136: fn(u64, Agent, u64, Agent, u64, u32, *const Signal, Signal) -> Status;
    copy_on_engine @ amd + 144: fn(u64, Agent, u64, Agent, u64, u32, *const Signal, Signal, u32, bool) -> Status;
    agent_pool_info @ amd + 160: fn(Agent, Pool, u32, *mut c_void) -> Status;
    allow_access @ amd + 168: fn(u32, *const Agent, *const u32, *const c_void) -> Status;
    pointer_info @ amd + 240: fn(u64, *mut PointerInfo, usize, usize, usize) -> Status;
    signal_create @ amd + 280: fn(i64, u32, *const Agent, u64, *mut Signal) -> Status;
    intercept_create @ amd + 312: fn(Agent, u32, u32, *mut c_void, *mut c_void, u32, u32, *mut *mut Queue) -> Status;
    intercept_register @ amd + 320: fn(*mut Queue, Interceptor, *mut c_void) -> Status;
    queue_set_priority @ amd + 328: fn(*mut Queue, u32) -> Status;
    copy_rectangle @ amd + 336:
        fn(*const Pitched, usize, *const Pitched, usize, *const [u32; 3], Agent, u32, u32, *const Signal, Signal) -> Status;
    virtual_create @ amd + 472: fn(Pool, usize, u32, u64, *mut u64) -> Status;
    virtual_release @ amd + 480: fn(u64) -> Status;
    virtual_map @ amd + 488: fn(u64, u64, u64, u64, u64) -> Status;
    virtual_unmap @ amd + 496: fn(u64, u64) -> Status;
    // The last entry that ROCm 6.2 added. Older versions may not know intercept markers.
    queue_info @ amd + 560: fn(*mut Queue, u32, *mut c_void) -> Status;
    [after ROCm 7.2]
    counted_queue_acquire @ amd + 624: fn(Agent, u32, u32, *mut c_void, *mut c_void, u64, *mut *mut Queue) -> Status;
    counted_queue_release @ amd + 632: fn(*mut Queue) -> Status;
    copy_batch @ amd + 640: fn(*const CopyOperation, u32, u32, *const Signal) -> Status;
    described_queues_create @ amd + 704: fn(Agent, *mut QueueDescriptor, u32) -> Status;
}

fn entry(table: *mut Version, offset: usize) -> Result<*mut usize, String> {
    // SAFETY: an `ApiTable` only ever comes from ROCr, whose tables start with their version.
    let version = unsafe { table.as_ref() }.ok_or("a function table is missing")?;
    if version.major > MAJOR_VERSION {
        return Err(format!(
            "its function tables have version {}, which is newer than {NEWEST_RELEASE}'s",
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

/// Puts a hook in an entry's place, unless the runtime has no function there.
///
/// # Safety
/// As for [`ApiTable::install`].
unsafe fn replace(entry: Result<*mut usize, String>, hook: Option<usize>) {
    // SAFETY: the caller's promise, and `entry` checked the offset.
    unsafe {
        if let Some((entry, hook)) = entry.ok().zip(hook).filter(|(entry, _)| entry.read() != 0) {
            entry.write(hook);
        }
    }
}
