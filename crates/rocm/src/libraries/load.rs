//! Finding a library's file, loading it, and looking up its functions.

use std::ffi::{OsStr, c_int};
use std::path::{Path, PathBuf};

use libloading::os::unix::Library;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LoadError {
    /// In the dynamic loader's own words.
    #[error("{0}")]
    Refused(String),
    #[error("it has no {0}")]
    MissingFunction(&'static str),
}

/// Opens a library only if it is loaded already.
pub fn open_loaded(name: &OsStr) -> Option<Library> {
    // SAFETY: with RTLD_NOLOAD no initialiser runs.
    unsafe { Library::open(Some(name), libc::RTLD_NOLOAD | libc::RTLD_LAZY) }.ok()
}

/// Loads one of ROCm's libraries, which is never unloaded.
pub fn load_for_good(path: &Path, flags: c_int) -> Result<Library, LoadError> {
    // SAFETY: ROCm's initialisers may run at any time, and its finalisers never run early.
    unsafe { Library::open(Some(path), flags | libc::RTLD_NODELETE) }.map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        LoadError::Refused(cause.to_string())
    })
}

/// Looks up a function.
///
/// # Safety
/// `F` is the function's pointer type, and it is not called once `library` is unloaded.
pub unsafe fn function<F: Copy>(library: &Library, name: &'static str) -> Result<F, LoadError> {
    // SAFETY: the caller's promise.
    unsafe { library.get::<F>(name) }
        .map(|symbol| *symbol)
        .map_err(|_| LoadError::MissingFunction(name))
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
