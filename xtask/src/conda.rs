//! conda-forge's ROCm 6.3 runtime, as a second version to test on.

use std::process::Command;

use anyhow::Result;

use crate::rocm::Runtime;
use crate::{cache, process};

const PACKAGES: [&str; 2] = ["rocr-runtime=6.3", "hip-runtime-amd=6.3"];

/// Fetches the runtime, or returns `None` on a machine without micromamba.
pub fn runtime() -> Result<Option<Runtime>> {
    let Some(micromamba) = process::which("micromamba") else {
        return Ok(None);
    };
    let folder = cache::entry("conda-rocm", &PACKAGES.join(" "), |folder| {
        eprintln!("Fetching conda-forge's ROCm 6.3 into {}", folder.display());
        process::output(
            Command::new(micromamba)
                .args([
                    "create",
                    "--yes",
                    "--quiet",
                    "--channel",
                    "conda-forge",
                    "--root-prefix",
                ])
                .arg(folder.join("mamba"))
                .arg("--prefix")
                .arg(folder.join("env"))
                .args(PACKAGES),
        )?;
        Ok(())
    })?;
    Ok(Some(Runtime {
        root: folder.join("env"),
        library_path: vec![folder.join("env/lib")],
    }))
}
