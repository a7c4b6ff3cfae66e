//! Reading the variables and folders that the search goes by.

use std::env;
use std::path::{Path, PathBuf};

/// The path in an environment variable, unless that is unset or empty.
pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// The folders in a variable such as `PATH`.
pub fn path_list(name: &str) -> Vec<PathBuf> {
    let list = env::var_os(name).unwrap_or_default();
    env::split_paths(&list)
        .filter(|folder| !folder.as_os_str().is_empty())
        .collect()
}

/// The names in a folder. One that cannot be read has none.
pub fn names_in(folder: &Path) -> impl Iterator<Item = String> {
    let entries = folder.read_dir().into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok())
}
