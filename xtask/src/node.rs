//! Puppeteer, which drives the browsers that the HTML report is tested in, and axe, which checks
//! that anyone can use it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::{cache, process, workspace};

/// Later releases of Puppeteer need Node.js 22.
const PACKAGES: [&str; 2] = ["puppeteer-core@24.43.1", "axe-core@4.14.1"];

/// A folder for `NODE_PATH`, or `None` on a machine without npm.
pub fn packages() -> Result<Option<PathBuf>> {
    let Some(npm) = process::which("npm") else {
        return Ok(None);
    };
    let folder = cache::entry("node", &PACKAGES.join(" "), |folder| {
        eprintln!("Fetching Puppeteer and axe into {}", folder.display());
        process::output(
            Command::new(npm)
                .args(["install", "--ignore-scripts", "--prefix"])
                .arg(folder)
                .args(PACKAGES),
        )
        .map(drop)
    })?;
    Ok(Some(folder.join("node_modules")))
}

pub struct Browser {
    pub name: &'static str,
    /// Puppeteer's word for it.
    kind: &'static str,
    programs: &'static [&'static str],
}

impl Browser {
    pub const CHROMIUM: Self = Self {
        name: "Chromium",
        kind: "chrome",
        programs: &["chromium", "chromium-browser", "google-chrome"],
    };
    pub const FIREFOX: Self = Self {
        name: "Firefox",
        kind: "firefox",
        programs: &["firefox-esr", "firefox"],
    };

    /// The command for a script of tests/browser, to which a page's path must be added. `None` if
    /// the browser is not installed.
    pub fn running(&self, script: &str, packages: &Path) -> Option<Command> {
        let program = self.programs.iter().find_map(|it| process::which(it))?;
        let mut node = Command::new("node");
        node.arg(workspace::root().join("tests/browser").join(script))
            .arg(self.kind)
            .arg(program)
            .env("NODE_PATH", packages);
        Some(node)
    }
}
