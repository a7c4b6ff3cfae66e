//! The order in which folders are searched.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::libraries::load::folders_beside;
use crate::search::environment::{names_in, path_list, variable};
use crate::search::program::Program;
use crate::search::python;

/// Where an installation keeps libraries, under its root.
const LIBRARY_FOLDERS: [&str; 3] = ["lib", "lib64", "lib/x86_64-linux-gnu"];
const DEFAULT_ROOT: &str = "/opt/rocm";

/// The libraries of AMD's packages from 7.14 on: the release that `core` links to, then each
/// `core-X.Y`, the newest first.
fn cores(root: &Path) -> Vec<PathBuf> {
    let version = |name: &str| match name.strip_prefix("core")? {
        "" => Some(vec![u32::MAX]),
        rest => rest
            .strip_prefix('-')?
            .split('.')
            .map(|number| number.parse().ok())
            .collect(),
    };
    let mut names: Vec<String> = names_in(root)
        .filter(|name| version(name).is_some())
        .collect();
    names.sort_by_key(|name| Reverse(version(name)));
    names
        .iter()
        .map(|name| root.join(name).join("lib"))
        .collect()
}

/// Where the installation at `root` may keep libraries.
pub fn folders_under(root: &Path) -> Vec<PathBuf> {
    [
        LIBRARY_FOLDERS.map(|folder| root.join(folder)).to_vec(),
        cores(root),
    ]
    .concat()
}

/// The folders to look in, the best first. `runtime` is a ROCr that is in use, and `command` the
/// application's.
pub fn folders(
    rocm_root: Option<&Path>,
    runtime: Option<&Path>,
    command: &[OsString],
) -> Vec<PathBuf> {
    let under = |root: Option<&Path>| root.map(folders_under).unwrap_or_default();
    let first = [
        under(rocm_root),
        runtime.map(folders_beside).unwrap_or_default(),
    ];
    let library_path = path_list("LD_LIBRARY_PATH");
    let named = under(variable("ROCM_PATH").as_deref());
    let active = python::wheels_of_active_environment();
    let on_path = python::wheels_on_path();
    let default = Path::new(DEFAULT_ROOT);
    let system = [default, Path::new("/usr")]
        .into_iter()
        .flat_map(|root| LIBRARY_FOLDERS.map(|folder| root.join(folder)));
    let system = cores(default).into_iter().chain(system).collect();
    // Wheels load their own ROCm, whatever the variables say. A program that is known uses no other
    // Python's.
    let rest = match Program::of(command) {
        None => vec![active, library_path, named, on_path, system],
        Some(Program::Python(interpreter)) => {
            vec![
                python::wheels(&interpreter),
                library_path,
                named,
                system,
                active,
                on_path,
            ]
        }
        Some(Program::Linked { rpath, runpath }) => {
            vec![rpath, library_path, runpath, named, system, active, on_path]
        }
    };
    let mut seen = HashSet::new();
    first
        .into_iter()
        .chain(rest)
        .flatten()
        .filter(|folder| seen.insert(folder.clone()))
        .collect()
}

/// [`folders`] for the program that this process runs.
pub fn folders_of_this_process(rocm_root: Option<&Path>, runtime: Option<&Path>) -> Vec<PathBuf> {
    folders(rocm_root, runtime, &Vec::from_iter(env::args_os().take(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_linked_core_comes_first_and_then_the_newest_by_number() {
        let root = tempfile::tempdir().unwrap();
        for name in [
            "core-7.14",
            "core-10.0",
            "core",
            "core-7.9",
            "core-old",
            "lib",
        ] {
            std::fs::create_dir(root.path().join(name)).unwrap();
        }
        let expected = ["core", "core-10.0", "core-7.14", "core-7.9"];
        let expected = expected.map(|name| root.path().join(name).join("lib"));
        assert_eq!(cores(root.path()), expected);
    }
}
