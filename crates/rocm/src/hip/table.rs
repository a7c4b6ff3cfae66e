//! HIP's dispatch tables. Each exported function calls through one, and entries are only ever
//! appended.

use std::ffi::{CStr, c_char};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::declare::{Fact, Header};
use crate::hip::error::Error;
use crate::libraries::load::{function, load_for_good};
use crate::libraries::loaded::{code_segments, writable_words};

/// The functions of the newest known release's runtime table, in its order.
const RUNTIME: &str = include_str!("runtime_api.txt");
const COMPILER: &str = "\
    __hipPopCallConfiguration __hipPushCallConfiguration __hipRegisterFatBinary \
    __hipRegisterFunction __hipRegisterManagedVar __hipRegisterSurface __hipRegisterTexture \
    __hipRegisterVar __hipUnregisterFatBinary";

/// Which of HIP's two dispatch tables.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Runtime,
    /// The functions that compiled code calls.
    Compiler,
}

impl Api {
    /// The table that HIP offers to rocprofiler-register under this name.
    pub fn registered_as(name: &CStr) -> Option<Self> {
        match name.to_bytes() {
            b"hip" => Some(Self::Runtime),
            b"hip_compiler" => Some(Self::Compiler),
            _ => None,
        }
    }

    /// The functions of the newest table that is known. An older HIP has the first of them.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        match self {
            Self::Runtime => RUNTIME,
            Self::Compiler => COMPILER,
        }
        .split_whitespace()
    }

    /// How many entries a table may have, from HIP 6.2 on.
    fn lengths(self) -> RangeInclusive<usize> {
        match self {
            Self::Runtime => 400..=2000,
            Self::Compiler => 9..=9,
        }
    }
}

/// A dispatch table of a loaded HIP. Other threads may be calling through its entries.
#[derive(Clone, Copy)]
pub struct Table {
    pub api: Api,
    pub entries: &'static [AtomicUsize],
}

impl Table {
    /// # Safety
    /// `address` is that of HIP's table of this API, and the result is used only while that HIP is
    /// loaded.
    pub unsafe fn at(api: Api, address: usize) -> Self {
        let size = address as *const AtomicUsize;
        // SAFETY: the caller's promise. A table starts with its size in bytes.
        let entries = unsafe {
            let words = (*size).load(Relaxed) / size_of::<usize>();
            std::slice::from_raw_parts(size.add(1), words.saturating_sub(1))
        };
        Self { api, entries }
    }

    /// Has the loaded HIP at `path` fill in its runtime table, which AMD's builds then offer to
    /// rocprofiler-register.
    ///
    /// This does not start HIP, so it is safe while HIP is starting. HIP stays loaded from then on.
    /// Returns an address in it.
    pub fn prepare(path: &Path) -> Result<usize, Error> {
        let library = load_for_good(path, libc::RTLD_NOLOAD | libc::RTLD_LAZY)?;
        // SAFETY: the type is HIP's, and the function only looks its argument up.
        unsafe {
            let name: unsafe extern "C" fn(u32) -> *const c_char =
                function(&library, "hipApiName")?;
            name(0);
            Ok(name as usize)
        }
    }

    /// Searches the variables of a [prepared](Self::prepare) HIP that offers its tables to no one.
    ///
    /// A table is a size, followed by just that many addresses of code. The compiler's table is
    /// there once a program's kernels have been registered.
    ///
    /// # Safety
    /// `address_in_hip` came from [`Self::prepare`].
    pub unsafe fn find(api: Api, address_in_hip: usize) -> Option<Self> {
        // SAFETY: the caller's promise, so that HIP stays.
        let words = unsafe { writable_words(address_in_hip) };
        let code = code_segments();
        let is_code = |entry: &AtomicUsize| {
            code.iter()
                .any(|range| range.contains(&entry.load(Relaxed)))
        };
        words.iter().enumerate().find_map(|(index, size)| {
            let bytes = size.load(Relaxed);
            let length = (bytes / size_of::<usize>()).checked_sub(1)?;
            let is_plausible =
                bytes.is_multiple_of(size_of::<usize>()) && api.lengths().contains(&length);
            let entries = words[index + 1..].get(..length).filter(|_| is_plausible)?;
            // Some releases leave a few entries of the runtime table null.
            let is_filled = entries
                .iter()
                .all(|entry| entry.load(Relaxed) == 0 || is_code(entry))
                && entries
                    .iter()
                    .filter(|entry| entry.load(Relaxed) == 0)
                    .count()
                    <= length / 10;
            is_filled.then_some(Self { api, entries })
        })
    }
}

pub(crate) fn table_facts() -> Vec<Fact> {
    let tables = [
        (Api::Runtime, "HipDispatchTable"),
        (Api::Compiler, "HipCompilerDispatchTable"),
    ];
    tables
        .map(|(api, table)| Fact::of_table(Header::Hip, table, size_of::<usize>(), api.names()))
        .concat()
}
