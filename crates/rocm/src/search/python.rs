//! The copies of ROCm that pip installs, found from an interpreter's path by the rules of Python's
//! `site`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::search::environment::{names_in, path_list, variable};
use crate::search::program::executable;

/// AMD's own wheel, and those that bundle a runtime.
const WHEELS: [&str; 3] = ["_rocm_sdk_core/lib", "torch/lib", "triton/backends/amd/lib"];

/// The folders of packages under `prefix`, for a Python such as `python3.12`, or else for any.
fn sites(prefix: &Path, version: Option<&str>) -> Vec<PathBuf> {
    let mut all = Vec::new();
    for folder in ["local/lib64", "local/lib", "lib64", "lib"].map(|folder| prefix.join(folder)) {
        let versions = match version {
            Some(version) => vec![version.to_owned()],
            None => names_in(&folder)
                .filter(|name| name.starts_with("python3."))
                .collect(),
        };
        for version in versions {
            all.extend(
                ["site-packages", "dist-packages"].map(|site| folder.join(&version).join(site)),
            );
        }
    }
    all
}

/// The user's packages and the installation's own, for an interpreter outside any virtual
/// environment.
fn sites_of_installation(interpreter: &Path) -> Vec<PathBuf> {
    let file = interpreter.canonicalize().unwrap_or(interpreter.to_owned());
    let version = file
        .file_name()
        .and_then(|name| name.to_str())
        .filter(|name| name.starts_with("python3."));
    let user = (variable("PYTHONUSERBASE").or_else(|| Some(variable("HOME")?.join(".local"))))
        .filter(|_| variable("PYTHONNOUSERSITE").is_none());
    let prefixes = user.as_deref().into_iter().chain(file.ancestors().nth(2));
    prefixes.flat_map(|prefix| sites(prefix, version)).collect()
}

/// The interpreter that one of pyenv's shims stands for.
fn behind_shim(shim: &Path) -> Option<PathBuf> {
    let root = shim
        .parent()
        .filter(|folder| folder.ends_with("shims"))?
        .parent()?;
    let chosen = env::var("PYENV_VERSION")
        .ok()
        .filter(|version| !version.is_empty())
        .or_else(|| {
            let here = env::current_dir().ok()?;
            let files = here
                .ancestors()
                .map(|folder| folder.join(".python-version"));
            files
                .chain([root.join("version")])
                .find_map(|file| fs::read_to_string(file).ok())
        })?;
    let versions = chosen
        .split([':', '\n', ' '])
        .map(|version| root.join("versions").join(version.trim()));
    versions
        .map(|prefix| prefix.join("bin/python"))
        .find(|path| path.exists())
}

fn sites_of(interpreter: &Path) -> Vec<PathBuf> {
    let interpreter = behind_shim(interpreter).unwrap_or(interpreter.to_owned());
    // A virtual environment's interpreter is a link, which must not be followed.
    let prefix = interpreter.ancestors().nth(2).unwrap_or(&interpreter);
    let Ok(settings) = fs::read_to_string(prefix.join("pyvenv.cfg")) else {
        return sites_of_installation(&interpreter);
    };
    let setting = |key: &str| {
        let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
        pairs
            .find(|(name, _)| name.trim() == key)
            .map(|(_, value)| value.trim())
    };
    let mut all = sites(prefix, None);
    if setting("include-system-site-packages")
        .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    {
        let copied_from = setting("home").filter(|_| !interpreter.is_symlink());
        let base = copied_from.map_or(interpreter.clone(), |home| Path::new(home).join("python3"));
        all.extend(sites_of_installation(&base));
    }
    all
}

/// The library folders of the wheels that `interpreter` can import.
pub fn wheels(interpreter: &Path) -> Vec<PathBuf> {
    let sites = path_list("PYTHONPATH")
        .into_iter()
        .chain(sites_of(interpreter));
    let folders = sites
        .filter(|site| site.is_dir())
        .flat_map(|site| WHEELS.map(|wheel| site.join(wheel)));
    folders.filter(|folder| folder.is_dir()).collect()
}

pub fn wheels_of_active_environment() -> Vec<PathBuf> {
    let prefix = variable("VIRTUAL_ENV").or_else(|| variable("CONDA_PREFIX"));
    prefix
        .map(|prefix| wheels(&prefix.join("bin/python")))
        .unwrap_or_default()
}

pub fn wheels_on_path() -> Vec<PathBuf> {
    let interpreter = ["python3", "python"]
        .iter()
        .find_map(|name| executable(name.as_ref()));
    interpreter.as_deref().map(wheels).unwrap_or_default()
}
