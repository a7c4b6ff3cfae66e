//! Playwright, which drives the browser that the HTML report is tested in.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{cache, process};

const PACKAGE: &str = "playwright-core@1.66.1";

/// A folder for `NODE_PATH`, or `None` on a machine without npm.
pub fn packages() -> Result<Option<PathBuf>> {
    let Some(npm) = process::which("npm") else {
        return Ok(None);
    };
    let folder = cache::entry("node", PACKAGE, |folder| {
        eprintln!("Fetching Playwright into {}", folder.display());
        process::output(
            Command::new(npm)
                .args(["install", "--ignore-scripts", PACKAGE, "--prefix"])
                .arg(folder),
        )
        .map(drop)
    })?;
    Ok(Some(folder.join("node_modules")))
}
