//! The folder that holds fetched packages between runs.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

fn root() -> Result<PathBuf> {
    let set = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
    if let Some(folder) = set("ROCPROF_RS_CACHE") {
        return Ok(std::path::absolute(folder)?);
    }
    let base = set("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| env::home_dir().map(|home| home.join(".cache")))
        .context("no home folder for the package cache; set ROCPROF_RS_CACHE")?;
    Ok(base.join("rocprof-rs"))
}

/// Returns the cache entry `name`, calling `fill` unless it was already made from this `recipe`.
///
/// The recipe is written last, so an interrupted fetch starts again.
pub fn entry(name: &str, recipe: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let root = root()?;
    fs::create_dir_all(&root).with_context(|| format!("cannot create {}", root.display()))?;
    let lock = File::create(root.join(format!("{name}.lock")))?;
    lock.lock()?;
    let folder = root.join(name);
    let stamp = folder.join("recipe");
    if fs::read_to_string(&stamp).is_ok_and(|made| made == recipe) {
        return Ok(folder);
    }
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir(&folder)?;
    fill(&folder)?;
    fs::write(stamp, recipe)?;
    Ok(folder)
}
