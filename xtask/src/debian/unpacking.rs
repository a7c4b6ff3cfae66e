//! Turning downloaded packages into a tree that runs on this machine.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::apt::Package;
use super::glibc;
use crate::process;

/// Unpacks a package, or the `members` of it that these arguments of tar select.
pub fn unpack(archive: &Path, folder: &Path, members: &[&str]) -> Result<()> {
    let mut contents = Command::new("dpkg-deb")
        .arg("--fsys-tarfile")
        .arg(archive)
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot run dpkg-deb")?;
    let pipe = contents.stdout.take().context("dpkg-deb has no output")?;
    process::run(
        Command::new("tar")
            .arg("-xC")
            .arg(folder)
            .args(members)
            .stdin(pipe),
    )?;
    ensure!(
        contents.wait()?.success(),
        "cannot unpack {}",
        archive.display()
    );
    Ok(())
}

/// Makes an unpacked tree run on this machine, and lists its packages in the file `packages`.
pub fn finish(folder: &Path, packages: &[Package]) -> Result<()> {
    glibc::adapt_tree(folder)?;
    let versions: Vec<String> = packages.iter().map(Package::pinned).collect();
    Ok(fs::write(
        folder.join("packages"),
        versions.join("\n") + "\n",
    )?)
}
