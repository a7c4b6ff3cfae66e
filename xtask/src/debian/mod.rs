//! ROCm, SLURM and Open MPI from Debian's packages, unpacked into the cache. Nothing is installed
//! on the system.

mod apt;
mod glibc;
pub mod programs;
mod resolve;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::rocm::{Compiler, Rocm, Runtime};
use crate::{cache, process};
use apt::{Apt, Package};

/// The runtime, the compiler and the counter library. Their dependencies are looked up.
const ROCM_PACKAGES: [&str; 3] = ["hipcc", "libamdhip64-dev", "libhsa-amd-aqlprofile64-1"];
const BATCH_PACKAGES: [&str; 6] = [
    "slurmctld",
    "slurmd",
    "slurm-client",
    "munge",
    "openmpi-bin",
    "iproute2",
];
pub const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";
const ROCTX_PACKAGE: &str = "libroctx64-4";
const ROCRAND_TEST: &str = "usr/libexec/rocm/librocrand1-tests/test_rocrand_generate";

/// Unpacks packages, with what they need, into a cache entry.
fn fetch(entry: &str, what: &str, roots: &[&str]) -> Result<PathBuf> {
    cache::entry(entry, &roots.join(" "), |folder| {
        eprintln!(
            "Fetching Debian's {what} packages into {}",
            folder.display()
        );
        let apt = Apt::update()?;
        let packages = resolve::with_dependencies(&apt, roots, |_| false)?;
        for archive in apt.download(&packages)? {
            unpack(&archive, folder, &[])?;
        }
        finish(folder, &packages)
    })
}

/// The root of a tree with SLURM, munge and Open MPI.
pub fn batch_system() -> Result<PathBuf> {
    let folder = fetch("debian-batch", "SLURM and Open MPI", &BATCH_PACKAGES)?;
    // Installing would make these links through the alternatives system.
    for (link, target) in [
        ("sbin/slurmctld", "slurmctld-wlm"),
        ("sbin/slurmd", "slurmd-wlm"),
        ("sbin/slurmstepd", "slurmstepd-wlm"),
        ("bin/mpirun", "mpirun.openmpi"),
    ] {
        let _ = std::os::unix::fs::symlink(target, folder.join("usr").join(link));
    }
    Ok(folder)
}

fn rocm_tree() -> Result<PathBuf> {
    fetch("debian-rocm", "ROCm", &ROCM_PACKAGES)
}

/// Fetches ROCm 7 and its HIP compiler, unless the cache has them.
pub fn rocm() -> Result<Rocm> {
    let folder = rocm_tree()?;
    let usr = folder.join("usr");
    let llvm = only_entry(&usr.join("lib"), "llvm-")?;
    let device_libraries = find_file(&usr.join("lib"), "ockl.bc")?
        .context("Debian's packages held no ROCm device libraries")?;
    let library_path = vec![folder.join(LIBRARIES), llvm.join("lib")];
    let environment = vec![
        ("HIP_PLATFORM", "amd".into()),
        ("ROCM_PATH", usr.clone().into()),
        ("HIP_PATH", usr.clone().into()),
        ("HIP_CLANG_PATH", llvm.join("bin").into()),
        ("HIP_DEVICE_LIB_PATH", device_libraries.into()),
        ("LIBRARY_PATH", folder.join(LIBRARIES).into()),
        ("LD_LIBRARY_PATH", std::env::join_paths(&library_path)?),
    ];
    Ok(Rocm {
        compiler: Compiler {
            hipcc: usr.join("bin/hipcc"),
            llvm: llvm.join("bin"),
            environment,
        },
        runtime: Runtime {
            root: usr,
            library_path,
        },
        from_debian: true,
    })
}

/// roctracer's ROCTx library.
pub fn roctx() -> Result<PathBuf> {
    let folder = cache::entry("debian-roctx", ROCTX_PACKAGE, |folder| {
        let apt = Apt::update()?;
        let packages = [resolve::newest(&apt, ROCTX_PACKAGE)?];
        unpack(&apt.download(&packages)?[0], folder, &[])?;
        finish(folder, &packages)
    })?;
    Ok(folder.join(LIBRARIES).join("libroctx64.so.4"))
}

/// One of rocRAND's own test programs, and the folder of the library that it needs.
pub fn rocrand_test() -> Result<(PathBuf, PathBuf)> {
    let folder = cache::entry("debian-rocrand", ROCRAND_TEST, |folder| {
        eprintln!("Fetching Debian's rocRAND into {}", folder.display());
        let apt = Apt::update()?;
        let packages = [
            resolve::newest(&apt, "librocrand1")?,
            resolve::newest(&apt, "librocrand1-tests")?,
        ];
        let archives = apt.download(&packages)?;
        unpack(&archives[0], folder, &[])?;
        unpack(&archives[1], folder, &[&format!("./{ROCRAND_TEST}")])?;
        finish(folder, &packages)
    })?;
    Ok((folder.join(ROCRAND_TEST), folder.join(LIBRARIES)))
}

/// Unpacks a package, or the `members` of it that these arguments of tar select.
fn unpack(archive: &Path, folder: &Path, members: &[&str]) -> Result<()> {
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

fn finish(folder: &Path, packages: &[Package]) -> Result<()> {
    glibc::adapt_tree(folder)?;
    let versions: Vec<String> = packages.iter().map(Package::pinned).collect();
    Ok(fs::write(
        folder.join("packages"),
        versions.join("\n") + "\n",
    )?)
}

fn only_entry(folder: &Path, prefix: &str) -> Result<PathBuf> {
    fs::read_dir(folder)?
        .flatten()
        .find(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .with_context(|| format!("{} has no {prefix}* folder", folder.display()))
}

/// The folder under `root` that holds a file called `name`.
fn find_file(root: &Path, name: &str) -> Result<Option<PathBuf>> {
    let found = files_under(root)?
        .into_iter()
        .find(|path| path.ends_with(name));
    Ok(found.and_then(|path| path.parent().map(Path::to_owned)))
}

fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if kind.is_dir() {
            files.extend(files_under(&entry.path())?);
        } else if kind.is_file() {
            files.push(entry.path());
        }
    }
    Ok(files)
}
