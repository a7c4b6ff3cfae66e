//! ROCm's libraries: those in this process, loading one, and what one links.

use std::ffi::{CStr, OsStr, OsString, c_int, c_void};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;

use libloading::os::unix::Library;
use object::read::elf::FileHeader;
use object::{LittleEndian, ReadCache, elf};

pub use crate::search::{folders_of_this_process as search_folders, folders_under};

/// The first answer that `ask` gives for a loaded library.
fn find_loaded<T, F: FnMut(&libc::dl_phdr_info) -> Option<T>>(ask: F) -> Option<T> {
    unsafe extern "C" fn visit<T, F: FnMut(&libc::dl_phdr_info) -> Option<T>>(
        info: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes an entry, and our own pointer back.
        let (info, (ask, found)) = unsafe { (&*info, &mut *search.cast::<(F, Option<T>)>()) };
        *found = ask(info);
        found.is_some().into()
    }
    let mut search = (ask, None);
    // SAFETY: `search` outlives the call, and `visit` uses it as what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit::<T, F>), (&raw mut search).cast()) };
    search.1
}

/// The path of the first loaded library whose file name starts with `prefix`.
pub fn loaded(prefix: &str) -> Option<PathBuf> {
    find_loaded(|info| {
        // SAFETY: an entry's name is a C string.
        let path = Path::new(OsStr::from_bytes(
            unsafe { CStr::from_ptr(info.dlpi_name) }.to_bytes(),
        ));
        path.file_name()?
            .as_bytes()
            .starts_with(prefix.as_bytes())
            .then(|| path.to_owned())
    })
}

/// The zero-initialised variables of the library that holds `address`, which must stay loaded.
pub(crate) fn writable_words(address: usize) -> &'static [AtomicUsize] {
    let words = find_loaded(|info| {
        // SAFETY: an entry has that many program headers.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let segments = || {
            headers
                .iter()
                .filter(|header| header.p_type == libc::PT_LOAD)
        };
        let at = |segment: &libc::Elf64_Phdr, offset: u64| {
            (info.dlpi_addr + segment.p_vaddr + offset) as usize
        };
        segments()
            .find(|segment| (at(segment, 0)..at(segment, segment.p_memsz)).contains(&address))?;
        let data = segments().rfind(|segment| segment.p_flags & libc::PF_W != 0)?;
        let (start, end) = (
            at(data, data.p_filesz).next_multiple_of(8),
            at(data, data.p_memsz),
        );
        // SAFETY: the range is aligned, and lies in a writable segment.
        Some(unsafe {
            std::slice::from_raw_parts(start as *const AtomicUsize, end.saturating_sub(start) / 8)
        })
    });
    words.unwrap_or_default()
}

/// Where the program and its libraries have code.
pub(crate) fn code_segments() -> Vec<std::ops::Range<usize>> {
    let mut segments = Vec::new();
    find_loaded(|info| {
        // SAFETY: an entry has that many program headers.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        for header in headers.iter().filter(|it| it.p_flags & libc::PF_X != 0) {
            let start = (info.dlpi_addr + header.p_vaddr) as usize;
            segments.push(start..start + header.p_memsz as usize);
        }
        None::<()>
    });
    segments
}

/// The path of the loaded library that holds `address`.
pub fn containing(address: usize) -> Option<PathBuf> {
    // SAFETY: all zeros is a valid Dl_info, and on success its name is null or a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found =
            libc::dladdr(address as *const c_void, &mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// Opens a library only if it is loaded already.
pub fn open_loaded(name: &OsStr) -> Option<Library> {
    // SAFETY: with RTLD_NOLOAD no initialiser runs.
    unsafe { Library::open(Some(name), libc::RTLD_NOLOAD | libc::RTLD_LAZY) }.ok()
}

/// Loads one of ROCm's libraries, which is never unloaded. The error is the loader's.
pub fn load_for_good(path: &Path, flags: c_int) -> Result<Library, String> {
    // SAFETY: ROCm's initialisers may run at any time, and its finalisers never run early.
    unsafe { Library::open(Some(path), flags | libc::RTLD_NODELETE) }.map_err(|error| {
        std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
    })
}

/// Looks up a function.
///
/// # Safety
/// `F` is the function's pointer type, and it is not called once `library` is unloaded.
pub unsafe fn function<F: Copy>(library: &Library, name: &str) -> Result<F, String> {
    // SAFETY: the caller's promise.
    unsafe { library.get::<F>(name) }
        .map(|symbol| *symbol)
        .map_err(|_| format!("it has no {name}"))
}

/// The folder of `library`, and that of the file which it links to.
pub fn folders_beside(library: &Path) -> Vec<PathBuf> {
    let both = [Some(library.to_owned()), library.canonicalize().ok()];
    both.into_iter()
        .filter_map(|path| Some(path?.parent()?.to_owned()))
        .collect()
}

/// The first of these files in the first folder that has any.
pub fn find(folders: &[PathBuf], names: &[&str]) -> Option<PathBuf> {
    let mut paths = folders
        .iter()
        .flat_map(|folder| names.iter().map(|name| folder.join(name)));
    paths.find(|path| path.is_file())
}

/// Whether loading `library` would bring in a ROCr other than the one at `runtime`.
pub fn needs_another_runtime(library: &Path, runtime: &Path) -> bool {
    let is_the_loaded_one = |name: &OsString| {
        // SAFETY: only the function's address is used.
        let init =
            open_loaded(name).and_then(|rocr| unsafe { function::<usize>(&rocr, "hsa_init") }.ok());
        init.and_then(containing)
            .is_some_and(|path| path == runtime)
    };
    let needed_by = |file: &Path| Linkage::of(file).map(|it| it.needed).unwrap_or_default();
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
    /// Searched after it.
    pub runpath: Vec<PathBuf>,
}

impl Linkage {
    /// `None` unless it is an ELF file. Only its headers are read.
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
            .find_map(|it| folder.strip_prefix(it).ok())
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
