//! What a test runs in: a folder of its own and one of the stacks, and reading its files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use nix::unistd::Pid;
use tempfile::TempDir;
use xtask::rocm::{Rocm, Runtime};
use xtask::workspace::Built;

use super::once;
use super::run::wait_for;
use super::stack::Stack;
use super::table::Table;
use super::truth::Truth;

const NEEDS_ROCM: &str = "this test uses ROCm, so it cannot be listed `on [NoRocm]`";

/// One run of one test. No other test sees its folder or its virtual GPUs.
pub struct Case {
    pub stack: Stack,
    pub built: &'static Built,
    installed: Option<(&'static Rocm, Runtime)>,
    folder: TempDir,
}

impl Case {
    pub fn new(stack: Stack) -> Result<Self> {
        let case = Self {
            stack,
            installed: stack.install()?,
            built: once::built()?,
            folder: tempfile::tempdir()?,
        };
        fs::create_dir(case.path(""))?;
        Ok(case)
    }

    pub fn has_rocm(&self) -> bool {
        self.installed.is_some()
    }

    /// The ROCm whose compiler builds the programs.
    pub fn rocm(&self) -> &'static Rocm {
        self.installed.as_ref().expect(NEEDS_ROCM).0
    }

    /// The libraries that programs run with.
    pub fn runtime(&self) -> &Runtime {
        &self.installed.as_ref().expect(NEEDS_ROCM).1
    }

    /// The test's own temporary folder, which holds the working folder and the virtual machine.
    pub(super) fn home(&self) -> &Path {
        self.folder.path()
    }

    /// A path in the folder that programs run in.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("work").join(name)
    }

    /// The folder of the virtual GPUs' topology and log.
    pub fn machine(&self) -> PathBuf {
        self.folder.path().join("machine")
    }

    /// The folders of the launches that were recorded as `out/run`.
    pub fn launches(&self) -> Result<Vec<PathBuf>> {
        let names = self
            .list("out/run.shards")?
            .into_iter()
            .filter(|name| !name.starts_with('.'));
        Ok(names
            .map(|name| self.path("out/run.shards").join(name))
            .collect())
    }

    /// Waits until `count` processes of ending.hip are ready for a signal, and returns their ids.
    pub fn wait_until_ready(&self, count: usize) -> Result<Vec<Pid>> {
        wait_for("the application", || {
            let pid =
                |name: String| Some(Pid::from_raw(name.strip_prefix("ready-")?.parse().ok()?));
            Some(
                self.list("")
                    .ok()?
                    .into_iter()
                    .filter_map(pid)
                    .collect::<Vec<_>>(),
            )
            .filter(|pids| pids.len() >= count)
        })
    }

    pub fn table(&self, name: &str) -> Result<Table> {
        Table::read(&self.path(name))
    }

    /// The CSV file `out/run_KIND.csv`. A file that would have no rows need not be there.
    pub fn table_or_empty(&self, kind: &str) -> Result<Table> {
        let name = format!("out/run_{kind}.csv");
        if self.path(&name).exists() {
            self.table(&name)
        } else {
            Ok(Table::default())
        }
    }

    pub fn run_json(&self) -> Result<serde_json::Value> {
        Ok(serde_json::from_slice(&fs::read(
            self.path("out/run_run.json"),
        )?)?)
    }

    pub fn truth(&self) -> Result<Truth> {
        Truth::read(&self.machine().join("log"))
    }

    /// The sorted names in a folder, hidden ones included.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        let mut names: Vec<String> = fs::read_dir(self.path(folder))?
            .flatten()
            .map(|entry| entry.file_name().display().to_string())
            .collect();
        names.sort();
        Ok(names)
    }
}
