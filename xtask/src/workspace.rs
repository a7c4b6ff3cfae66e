//! This checkout: where it is, and building the profiler and the virtual GPU from it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process;

/// The variable by which `cargo xtask test --real-programs` tells the tests to run the large
/// programs.
pub const REAL_PROGRAMS: &str = "ROCPROF_RS_REAL_PROGRAMS";
/// Set to run the tests that fetch or need ROCm, which `cargo test` alone skips.
pub const FULL_TESTS: &str = "ROCPROF_RS_FULL_TESTS";

pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

pub fn target() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command
        .current_dir(root())
        .env("CARGO_TARGET_DIR", target());
    command
}

/// The programs under test.
#[derive(Clone, Debug)]
pub struct Built {
    pub profiler: PathBuf,
    pub event_sets: PathBuf,
    virtual_gpu: PathBuf,
}

/// Builds the programs as users get them.
pub fn build() -> Result<Built> {
    let packages = ["rocprof-rs", "virtual-gpu", "rocprof-eventset"];
    process::run(
        cargo()
            .args(["build", "--locked", "--release"])
            .args(packages.map(|name| format!("--package={name}"))),
    )?;
    Ok(Built::in_folder(&target().join("release")))
}

/// Builds the programs from what `cargo test` has just compiled, which takes seconds.
pub fn build_beside_tests() -> Result<Built> {
    // With a test among the targets, Cargo gives the dependencies the features that `cargo test`
    // gave them.
    let targets = ["--workspace", "--lib", "--bins", "--test=e2e"];
    process::run(cargo().args(["build", "--locked", "--quiet"]).args(targets))?;
    Ok(Built::in_folder(&target().join("debug")))
}

impl Built {
    fn in_folder(folder: &Path) -> Self {
        Self {
            profiler: folder.join("rocprof-rs"),
            event_sets: folder.join("librocprof_rs_eventset.so"),
            virtual_gpu: folder.join("libvirtual_gpu.so"),
        }
    }

    /// Copies the programs into `folder`, where later builds leave them alone.
    pub fn copy_to(&self, folder: &Path) -> Result<Self> {
        let mut copies = self.clone();
        for path in [
            &mut copies.profiler,
            &mut copies.event_sets,
            &mut copies.virtual_gpu,
        ] {
            let copy = folder.join(path.file_name().unwrap_or_default());
            process::copy_program(path, &copy)?;
            *path = copy;
        }
        Ok(copies)
    }

    /// Gives `command` and its children the virtual `gpus`, such as `mi300x,mi210`.
    ///
    /// The GPUs' topology and the log of what they ran go into `folder`.
    pub fn attach_virtual_gpus(&self, command: &mut Command, gpus: &str, folder: &Path) {
        command
            .env("LD_PRELOAD", &self.virtual_gpu)
            .env("VIRTUAL_GPU", gpus)
            .env("VIRTUAL_GPU_DIR", folder);
    }
}
