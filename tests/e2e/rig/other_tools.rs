//! Other people's programs and libraries that tests use, and our own packaged one.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use xtask::workspace::{self};

use super::case::Case;
use super::needs::{needs_full_suite, skip};
use super::once;
use super::run::Run;

impl Case {
    /// Runs a script of tests/browser on a page, in headless Chromium.
    pub fn browse(&self, script: &str, page: &str) -> Result<()> {
        needs_full_suite("Playwright, a download")?;
        let chromium = ["chromium", "chromium-browser", "google-chrome"]
            .into_iter()
            .find_map(xtask::process::which);
        let (chromium, packages) = chromium
            .zip(xtask::node::packages()?)
            .ok_or_else(|| skip("needs Chromium and npm"))?;
        let mut node = Command::new("node");
        node.arg(workspace::root().join("tests/browser").join(script))
            .arg(chromium)
            .arg(self.path(page))
            .env("NODE_PATH", packages)
            .succeed()
            .map(drop)
    }

    pub fn rocprofv3(&self) -> Result<PathBuf> {
        let root = &self.runtime().root;
        Some(root.join("bin/rocprofv3"))
            .filter(|peer| peer.exists() && root.join("lib/librocprofiler-sdk.so.1").exists())
            .ok_or_else(|| skip("needs ROCm 7's rocprofv3"))
    }

    /// The ROCTx libraries that there are here.
    pub fn roctx_libraries(&self) -> Result<Vec<PathBuf>> {
        let old = self
            .rocm()
            .runtime
            .library("libroctx64.so.4")
            .map_or_else(xtask::debian::roctx, Ok)?;
        Ok([old]
            .into_iter()
            .chain(self.runtime().library("librocprofiler-sdk-roctx.so"))
            .collect())
    }

    /// Runs Python with the packages that read our files, and returns what it prints.
    pub fn python(&self, code: &str) -> Result<String> {
        needs_full_suite("Python packages, a download")?;
        let packages =
            xtask::python::packages()?.ok_or_else(|| skip("needs Python 3.10 with pip"))?;
        Ok(Command::new("python3")
            .args(["-c", code])
            .env("PYTHONPATH", packages)
            .current_dir(self.path(""))
            .succeed()?
            .stdout)
    }

    /// The top folder of `cargo xtask dist`'s tarball.
    pub fn unpacked_package(&self) -> Result<PathBuf> {
        let folder = self.path("else where");
        fs::create_dir(&folder)?;
        Command::new("tar")
            .args(["--strip-components=1", "-xf"])
            .arg(once::tarball()?)
            .current_dir(&folder)
            .succeed()?;
        Ok(folder)
    }
}
