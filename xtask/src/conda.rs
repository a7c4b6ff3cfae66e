//! Packages from conda-forge, unpacked into the cache by micromamba.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::toolchain::Runtime;
use crate::{cache, process};

/// ROCm 6.3's runtime, as a second version to test on. `None` on a machine without micromamba.
pub fn runtime() -> Result<Option<Runtime>> {
    let packages = ["rocr-runtime=6.3", "hip-runtime-amd=6.3"];
    Ok(
        prefix("conda-rocm", "ROCm 6.3", &packages)?.map(|root| Runtime {
            library_path: vec![root.join("lib")],
            root,
        }),
    )
}

/// The folder that has the `bin` and `lib` of what `arguments` ask micromamba for, or `None` on a
/// machine without micromamba. `entry` names it in the cache, and `what` in a message.
pub fn prefix(entry: &str, what: &str, arguments: &[&str]) -> Result<Option<PathBuf>> {
    let Some(micromamba) = process::which("micromamba") else {
        return Ok(None);
    };
    let folder = cache::entry(entry, &arguments.join(" "), |folder| {
        eprintln!("Fetching conda-forge's {what} into {}", folder.display());
        process::output(
            Command::new(micromamba)
                .args(["create", "--yes", "--quiet", "--channel", "conda-forge"])
                .arg("--root-prefix")
                .arg(folder.join("mamba"))
                .arg("--prefix")
                .arg(folder.join("env"))
                .args(arguments),
        )
        .map(drop)
    })?;
    Ok(Some(folder.join("env")))
}
