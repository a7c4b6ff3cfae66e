//! ROCr's function tables: their versions and lengths, and copying them.
//!
//! Entries are only ever appended, so an entry's place holds for a major version.

use std::mem::offset_of;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::declare::{Fact, Header, constants, structs};
use crate::hsa::api::Api;
use crate::hsa::library::LIBRARY;
use crate::libraries::loaded::{containing, loaded};
use crate::release::{Release, TableVersion};

constants! {
    /// The major version of the core table and of the table of AMD's extensions, from ROCm 6.0 on.
    const MAJOR_VERSION: u32 = 2
        => Hsa("same(HSA_CORE_API_TABLE_MAJOR_VERSION, HSA_AMD_EXT_API_TABLE_MAJOR_VERSION)");
    /// The size of the table of tables. Its last, for PC sampling, is of no use to an application.
    const KNOWN_ROOT_BYTES: usize = 64 => Hsa("sizeof(HsaApiTable)");
}

structs! {
    /// What each table starts with.
    struct Version: Hsa("ApiTableVersion"), size Equal {
        major: u32 = "major_id",
        /// The table's size in bytes.
        size: u32 = "minor_id",
        step: u32 = "step_id",
        _reserved: u32,
    }

    /// The table of ROCr's tables. Only ROCr and [`Self::duplicate`] make one.
    pub struct ApiTable: Hsa("HsaApiTable"), size AtMost {
        version: Version = "version",
        core: *mut Version = "core_",
        amd: *mut Version = "amd_ext_",
        finalizer: *mut Version = "finalizer_ext_",
        image: *mut Version = "image_ext_",
        tools: *mut Version = "tools_",
    }
}

/// Why a ROCr's functions cannot be called through its tables.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum TableError {
    #[error("a function table is missing")]
    Missing,
    #[error(
        "its function tables have version {0}, which is newer than ROCm {newest}'s",
        newest = Release::NEWEST.last
    )]
    TooNew(u32),
    #[error("it is older than ROCm {}", Release::OLDEST.first)]
    TooOld,
}

/// How a ROCr's tables go beyond the newest that are known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Novelty {
    MajorVersion(u32),
    MoreEntries(usize),
}

impl std::fmt::Display for Novelty {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let difference = match self {
            Self::MajorVersion(major) => format!("version {major}"),
            Self::MoreEntries(1) => "1 more entry".to_owned(),
            Self::MoreEntries(count) => format!("{count} more entries"),
        };
        write!(
            out,
            "the application's ROCr is newer than ROCm {} (its function tables have {difference})",
            Release::NEWEST.last
        )
    }
}

impl ApiTable {
    fn amd_version(&self) -> TableVersion {
        // SAFETY: each of ROCr's tables starts with its version.
        let version = unsafe { self.amd.as_ref() };
        version.map_or(TableVersion(0, 0), |version| {
            TableVersion(version.major, version.step)
        })
    }

    /// What this ROCr can do.
    pub fn release(&self) -> &'static Release {
        Release::of_rocr(self.amd_version())
    }

    /// `None` if every entry of every table is known.
    pub fn novelty(&self) -> Option<Novelty> {
        let TableVersion(major, _) = self.amd_version();
        if major > MAJOR_VERSION {
            return Some(Novelty::MajorVersion(major));
        }
        let unknown = |api: Api| self.entries(api).len().saturating_sub(api.known_length());
        let functions: usize = Api::ALL.into_iter().map(unknown).sum();
        let tables =
            (self.version.size as usize).saturating_sub(KNOWN_ROOT_BYTES) / size_of::<usize>();
        (functions + tables > 0).then_some(Novelty::MoreEntries(functions + tables))
    }

    /// An entry of the core table or of the table of AMD's extensions.
    pub(super) fn entry(&self, api: Api, index: usize) -> Result<&AtomicUsize, TableError> {
        // SAFETY: each of ROCr's tables starts with its version.
        let version = unsafe { self.part(api).as_ref() }.ok_or(TableError::Missing)?;
        if version.major > MAJOR_VERSION {
            return Err(TableError::TooNew(version.major));
        }
        let entry = self.entries(api).get(index);
        entry
            .filter(|_| version.major == MAJOR_VERSION)
            .ok_or(TableError::TooOld)
    }

    fn part(&self, api: Api) -> *mut Version {
        // A pointer past the end of an old ROCr's struct is not read.
        let is_present = |offset: usize| offset < self.version.size as usize;
        match api {
            Api::Core => self.core,
            Api::Amd => self.amd,
            Api::Finalizer => self.finalizer,
            Api::Image => self.image,
            Api::Tools if is_present(offset_of!(Self, tools)) => self.tools,
            Api::Tools => std::ptr::null_mut(),
        }
    }

    /// The entries of one of its tables, which other threads may be calling through.
    pub fn entries(&self, api: Api) -> &[AtomicUsize] {
        let table = self.part(api);
        // SAFETY: each of ROCr's tables starts with its version and size.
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

    /// A copy of the five tables that is never freed, for a tool to change while the application
    /// calls through these.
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
            let mut copy: Vec<usize> = words
                .iter()
                .map(|word| word.load(Ordering::Relaxed))
                .collect();
            copy.resize(count.max(least_bytes / size_of::<usize>()), 0);
            copy.leak().as_mut_ptr().cast()
        }
        // SAFETY: an `ApiTable` and each of its tables start with their size, and the copy has room
        // for a `Self`.
        unsafe {
            let copy =
                &mut *leak(std::ptr::from_ref(self).cast(), size_of::<Self>()).cast::<Self>();
            [copy.core, copy.amd, copy.finalizer, copy.image, copy.tools] =
                Api::ALL.map(|api| leak(self.part(api), 0));
            copy
        }
    }

    /// The file of the ROCr that these tables belong to. Their entries may be another tool's by
    /// now.
    pub fn runtime(&self) -> PathBuf {
        containing(std::ptr::from_ref(self).addr())
            .or_else(|| loaded(LIBRARY))
            .unwrap_or_default()
    }
}

/// How many bytes into its table the entry with this index is.
pub(super) fn entry_offset(index: usize) -> usize {
    size_of::<Version>() + index * size_of::<usize>()
}

pub(crate) fn table_facts() -> Vec<Fact> {
    Api::ALL
        .map(|api| {
            Fact::of_table(
                Header::Hsa,
                api.c_type(),
                entry_offset(0),
                api.names().iter(),
            )
        })
        .concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A table whose entries hold their own numbers, from 1.
    fn table(major: usize, length: usize) -> *mut Version {
        let head = [major | ((16 + 8 * length) << 32), 0];
        let words: Vec<usize> = head.into_iter().chain(1..=length).collect();
        words.leak().as_mut_ptr().cast()
    }

    /// The other lengths are those of ROCm 7.2's hsa_api_trace.h, whose AMD table has 76 entries.
    fn tables(root_bytes: u32, amd_major: usize, amd_length: usize) -> ApiTable {
        ApiTable {
            version: Version {
                major: 3,
                size: root_bytes,
                step: 1,
                _reserved: 0,
            },
            core: table(2, 125),
            amd: table(amd_major, amd_length),
            finalizer: table(2, 6),
            image: table(2, 14),
            tools: table(1, 6),
        }
    }

    #[test]
    fn entries_and_tables_beyond_the_known_ones_are_counted() {
        let known = Api::Amd.known_length();
        assert_eq!(tables(64, 2, 76).novelty(), None);
        assert_eq!(tables(64, 2, known).novelty(), None);
        assert_eq!(
            tables(64, 2, known + 3).novelty(),
            Some(Novelty::MoreEntries(3))
        );
        assert_eq!(
            tables(72, 2, known).novelty(),
            Some(Novelty::MoreEntries(1))
        );
        assert_eq!(tables(64, 3, 76).novelty(), Some(Novelty::MajorVersion(3)));
    }

    #[test]
    fn a_table_that_is_too_short_or_of_another_version_gives_no_entry() {
        let load = |tables: ApiTable, index| {
            tables
                .entry(Api::Amd, index)
                .map(|entry| entry.load(Ordering::Relaxed))
        };
        assert_eq!(load(tables(64, 2, 76), 75), Ok(76));
        assert_eq!(load(tables(64, 2, 76), 76), Err(TableError::TooOld));
        assert_eq!(load(tables(64, 1, 76), 0), Err(TableError::TooOld));
        assert_eq!(load(tables(64, 3, 76), 0), Err(TableError::TooNew(3)));
    }
}
