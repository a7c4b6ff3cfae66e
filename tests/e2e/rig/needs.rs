//! What a test needs of the machine. A test whose need is not met is reported as skipped.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::Result;
use nix::unistd::geteuid;
use xtask::workspace;

/// The error of a test that cannot run here, with the reason.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Skip(pub String);

pub fn skip(reason: &str) -> anyhow::Error {
    Skip(reason.to_owned()).into()
}

/// Whether ROCm and downloads may be used, as under `cargo xtask test` and not `cargo test` alone.
pub fn is_full_suite() -> bool {
    env::var_os(workspace::FULL_TESTS).is_some()
}

/// Skips a test under `cargo test` alone, because the test needs `what`.
pub fn needs_full_suite(what: &str) -> Result<()> {
    if is_full_suite() {
        return Ok(());
    }
    Err(skip(&format!("needs {what}")))
}

pub fn needs_perf_events() -> Result<()> {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid")
        .map_err(|_| skip("needs a kernel with perf events"))?;
    if level.trim().parse::<i32>()? > 2 && !geteuid().is_root() {
        return Err(skip("needs perf_event_paranoid at 2 or less"));
    }
    Ok(())
}

/// A file beside the checkout that came from a physical GPU, from rocprofv3 or from AMD.
pub fn reference(path: &str) -> Result<PathBuf> {
    let folder = env::var_os("ROCPROF_RS_REFERENCE_DATA").unwrap_or("../shared/data".into());
    Some(workspace::root().join(folder).join(path))
        .filter(|file| file.exists())
        .ok_or_else(|| skip(&format!("needs ../shared/data/{path}")))
}

/// The ROCm under `ROCM_PATH`, if it has rocprofiler-sdk.
pub fn sdk_root() -> Result<PathBuf> {
    (std::env::var_os("ROCM_PATH").map(PathBuf::from))
        .filter(|root| root.join("lib/librocprofiler-sdk.so").exists())
        .ok_or_else(|| skip("needs a rocprofiler-sdk under ROCM_PATH"))
}
