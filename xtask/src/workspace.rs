//! This checkout: where it is, and building the profiler and the virtual GPU from it.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process;

/// The variable by which `cargo xtask test --real-programs` tells the tests to run the large programs.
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

/// Release builds of the programs under test.
#[derive(Clone, Debug)]
pub struct Built {
    pub profiler: PathBuf,
    pub event_sets: PathBuf,
    virtual_gpu: PathBuf,
}

pub fn build() -> Result<Built> {
    process::run(cargo().args([
        "build",
        "--locked",
        "--release",
        "-p",
        "rocprof-rs",
        "-p",
        "virtual-gpu",
        "-p",
        "rocprof-eventset",
    ]))?;
    let release = target().join("release");
    Ok(Built {
        profiler: release.join("rocprof-rs"),
        event_sets: release.join("librocprof_rs_eventset.so"),
        virtual_gpu: release.join("libvirtual_gpu.so"),
    })
}

impl Built {
    /// Copies in `folder`, which later builds leave alone.
    pub fn copy_to(&self, folder: &Path) -> Result<Self> {
        let mut copies = self.clone();
        for path in [
            &mut copies.profiler,
            &mut copies.event_sets,
            &mut copies.virtual_gpu,
        ] {
            let copy = folder.join(path.file_name().unwrap_or_default());
            fs::copy(&path, &copy)?;
            *path = copy;
        }
        Ok(copies)
    }

    /// Gives `command` and its children the virtual `gpus`, such as `mi300x,mi210`.
    ///
    /// Their topology and the log of what they ran go into `folder`.
    pub fn attach_virtual_gpus(&self, command: &mut Command, gpus: &str, folder: &Path) {
        command
            .env("LD_PRELOAD", &self.virtual_gpu)
            .env("VIRTUAL_GPU", gpus)
            .env("VIRTUAL_GPU_DIR", folder);
    }
}
