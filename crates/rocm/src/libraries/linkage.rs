//! Which libraries a file needs, and where it has the loader look for them.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::read::elf::FileHeader;
use object::{LittleEndian, ReadCache, elf};

use crate::libraries::load::{function, open_loaded};
use crate::libraries::loaded::containing;

/// Whether loading `library` would bring in a ROCr other than the one at `runtime`.
pub fn needs_another_runtime(library: &Path, runtime: &Path) -> bool {
    let is_the_loaded_one = |name: &OsString| {
        // SAFETY: only the function's address is used.
        let init =
            open_loaded(name).and_then(|rocr| unsafe { function::<usize>(&rocr, "hsa_init") }.ok());
        init.and_then(containing)
            .is_some_and(|path| path == runtime)
    };
    let needed_by = |file: &Path| {
        Linkage::of(file)
            .map(|linkage| linkage.needed)
            .unwrap_or_default()
    };
    let mut needed = needed_by(library);
    // The SDK needs ROCr through the aqlprofile beside it.
    let companions = needed
        .iter()
        .filter(|name| name.as_bytes().starts_with(b"libhsa-amd-aqlprofile"));
    let through: Vec<_> = companions
        .flat_map(|name| needed_by(&library.with_file_name(name)))
        .collect();
    needed.extend(through);
    let mut runtimes = needed
        .iter()
        .filter(|name| name.as_bytes().starts_with(b"libhsa-runtime64"));
    !runtimes.all(is_the_loaded_one)
}

/// The libraries that a file needs, and the folders that it has the loader search.
pub(crate) struct Linkage {
    pub needed: Vec<OsString>,
    /// Searched before `LD_LIBRARY_PATH`.
    pub rpath: Vec<PathBuf>,
    /// Searched after `LD_LIBRARY_PATH`.
    pub runpath: Vec<PathBuf>,
}

impl Linkage {
    /// `None` unless `path` is an ELF file. Only its headers are read.
    pub fn of(path: &Path) -> Option<Self> {
        let file = ReadCache::new(File::open(path).ok()?);
        let header = elf::FileHeader64::<LittleEndian>::parse(&file).ok()?;
        let sections = header.sections(LittleEndian, &file).ok()?;
        let table = sections.dynamic_table(LittleEndian, &file).ok()?;
        let texts = |tag| {
            let entries = table.iter().filter(move |entry| entry.tag == tag);
            entries.filter_map(|entry| table.string(entry).ok().map(OsStr::from_bytes))
        };
        let expand = |folder: PathBuf| match ["$ORIGIN", "${ORIGIN}"]
            .iter()
            .find_map(|origin| folder.strip_prefix(origin).ok())
        {
            Some(rest) => Some(path.canonicalize().ok()?.parent()?.join(rest)),
            None => Some(folder),
        };
        let folders = |tag| {
            texts(tag)
                .flat_map(std::env::split_paths)
                .filter_map(expand)
                .collect()
        };
        Some(Self {
            needed: texts(elf::DT_NEEDED).map(OsStr::to_owned).collect(),
            rpath: folders(elf::DT_RPATH),
            runpath: folders(elf::DT_RUNPATH),
        })
    }
}
