//! Finding files in a tree of unpacked packages.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub fn only_entry(folder: &Path, prefix: &str) -> Result<PathBuf> {
    fs::read_dir(folder)?
        .flatten()
        .find(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .with_context(|| format!("{} has no {prefix}* folder", folder.display()))
}

/// The folder under `root` that holds a file called `name`.
pub fn folder_of(root: &Path, name: &str) -> Result<Option<PathBuf>> {
    let found = files_under(root)?
        .into_iter()
        .find(|path| path.ends_with(name));
    Ok(found.and_then(|path| path.parent().map(Path::to_owned)))
}

pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if kind.is_dir() {
            files.extend(files_under(&entry.path())?);
        } else if kind.is_file() {
            files.push(entry.path());
        }
    }
    Ok(files)
}
