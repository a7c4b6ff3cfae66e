//! The libraries that this process has loaded.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;

/// The first answer that `ask` gives for a loaded library.
fn find_loaded<T, F: FnMut(&libc::dl_phdr_info) -> Option<T>>(ask: F) -> Option<T> {
    unsafe extern "C" fn visit<T, F: FnMut(&libc::dl_phdr_info) -> Option<T>>(
        info: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes an entry, and our own pointer back.
        unsafe {
            let (ask, found) = &mut *search.cast::<(F, Option<T>)>();
            *found = ask(&*info);
            found.is_some().into()
        }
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

/// The zero-initialised variables of the library that holds `address`.
///
/// # Safety
/// That library is never unloaded.
pub(crate) unsafe fn writable_words(address: usize) -> &'static [AtomicUsize] {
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
        let start = at(data, data.p_filesz).next_multiple_of(8);
        let end = at(data, data.p_memsz);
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
        for header in headers
            .iter()
            .filter(|header| header.p_flags & libc::PF_X != 0)
        {
            let start = (info.dlpi_addr + header.p_vaddr) as usize;
            segments.push(start..start + header.p_memsz as usize);
        }
        None::<()>
    });
    segments
}

/// What the loader knows of the library that holds `address`.
fn describe(address: usize) -> Option<libc::Dl_info> {
    // SAFETY: all zeros is a valid `Dl_info`, and the address is only compared.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as *const c_void, &mut info) != 0).then_some(info)
    }
}

/// The path of the loaded library that holds `address`.
pub fn containing(address: usize) -> Option<PathBuf> {
    let info = describe(address).filter(|info| !info.dli_fname.is_null())?;
    // SAFETY: the loader's name for a library is a C string.
    let name = unsafe { CStr::from_ptr(info.dli_fname) };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

/// Where the loaded library that holds `address` begins. It allocates nothing.
pub fn base_of(address: usize) -> Option<usize> {
    describe(address).map(|info| info.dli_fbase as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_of_the_c_library_is_found_in_it() {
        let address = libc::getpid as *const () as usize;
        assert_eq!(containing(address), loaded("libc.so"));
        let base = base_of(address).unwrap();
        // SAFETY: a library's first page is mapped, and starts with its ELF header.
        assert_eq!(unsafe { *(base as *const [u8; 4]) }, *b"\x7fELF");
        assert_eq!(base_of(8), None);
    }
}
