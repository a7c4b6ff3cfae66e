//! `cargo xtask dist`: a tarball that runs wherever it is unpacked.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process;
use crate::workspace::{self, Built};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Package {
    pub tarball: PathBuf,
    /// The oldest glibc that the package runs on, such as `2.34`.
    pub glibc: String,
}

pub fn pack() -> Result<Package> {
    let Built {
        profiler,
        event_sets,
        ..
    } = workspace::build()?;
    let name = format!("rocprof-rs-{VERSION}");
    let scratch = tempfile::tempdir()?;
    let root = scratch.path().join(&name);
    let copy = |from: PathBuf, to: &str| {
        fs::create_dir_all(root.join(to).with_file_name(""))?;
        fs::copy(&from, root.join(to)).with_context(|| format!("cannot copy {}", from.display()))
    };
    copy(profiler.clone(), "bin/rocprof-rs")?;
    copy(event_sets.clone(), "lib/librocprof_rs_eventset.so")?;
    let crates = workspace::root().join("crates");
    copy(
        crates.join("eventset/include/rocprof_rs_eventset.h"),
        "include/rocprof_rs_eventset.h",
    )?;
    for file in ["Cargo.toml", "src/lib.rs", "examples/fill.rs"] {
        copy(
            crates.join("eventset-rust").join(file),
            &format!("share/rocprof-rs/rust/{file}"),
        )?;
    }
    copy(
        workspace::root().join("xtask/modulefile"),
        &format!("share/modulefiles/rocprof-rs/{VERSION}"),
    )?;
    copy(
        workspace::root().join("README.md"),
        "share/doc/rocprof-rs/README.md",
    )?;
    for page in fs::read_dir(workspace::root().join("docs"))?.flatten() {
        copy(
            page.path(),
            &format!("share/doc/rocprof-rs/docs/{}", page.file_name().display()),
        )?;
    }
    process::run(
        Command::new(&profiler)
            .arg("manuals")
            .arg(root.join("share")),
    )?;

    let tarball = workspace::target().join(format!("dist/{name}-x86_64-linux.tar.gz"));
    fs::create_dir_all(tarball.with_file_name(""))?;
    process::run(
        Command::new("tar")
            .args(["--owner=0", "--group=0", "--sort=name", "-czf"])
            .arg(&tarball)
            .arg("-C")
            .arg(scratch.path())
            .arg(name),
    )?;
    Ok(Package {
        tarball,
        glibc: newest_glibc(&[fs::read(profiler)?, fs::read(event_sets)?].concat())?,
    })
}

/// The highest version that a program, or any library embedded in it, cannot do without.
fn newest_glibc(bytes: &[u8]) -> Result<String> {
    let starts = (0..bytes.len()).filter(|start| bytes[*start..].starts_with(b"\x7fELF\x02"));
    let mut newest = None;
    for embedded in starts.map(|start| bytes[start..].to_vec()) {
        let Ok(file) = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*embedded)
        else {
            continue;
        };
        let Ok(Some((mut needs, link))) = file
            .elf_section_table()
            .gnu_verneed(file.endian(), &*embedded)
        else {
            continue;
        };
        let strings = file
            .elf_section_table()
            .strings(file.endian(), &*embedded, link)?;
        while let Some((_, mut versions)) = needs.next()? {
            while let Some(version) = versions.next()? {
                let name = String::from_utf8_lossy(version.name(file.endian(), strings)?);
                let minor = name
                    .strip_prefix("GLIBC_2.")
                    .and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
                newest = newest.max(minor);
            }
        }
    }
    Ok(format!(
        "2.{}",
        newest.context("it names no version of glibc")?
    ))
}
