//! Choosing package versions: the newest ROCm 7, and of all else the oldest that will do.
//!
//! Old dependencies are the ones built for a C library closest to this machine's.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result};

use super::apt::{Apt, Package};
use crate::process;

/// Name prefixes of packages that come from this machine or that the tests do without.
const NOT_FETCHED: [&str; 20] = [
    "adduser",
    "ibverbs-providers",
    "libhwloc-plugins",
    "openssh",
    "ucf",
    "binutils",
    "kmod",
    "lib32",
    "libc6",
    "libcurl",
    "libgcc",
    "libhiprtc",
    "libobjc",
    "libamd-comgr-dev",
    "libstdc++-",
    "pciutils",
    "python3",
    "rocminfo",
    "binfmt",
    "libdrm-common",
];
/// Parts of the names of ROCm's and LLVM's packages. These are fetched even if they are installed,
/// so that one tree holds them.
const ROCM: [&str; 4] = ["hip", "hsa", "rocm", "comgr"];
const LLVM: [&str; 3] = ["clang", "llvm", "lld"];

/// A dependency such as `libstdc++6 (>= 14)`.
#[derive(Clone, Debug, PartialEq)]
struct Dependency {
    name: String,
    bound: Option<(String, String)>,
}

impl Dependency {
    /// Parses a `Depends` field, taking the first of any alternatives.
    fn parse_all(depends: &str) -> Vec<Self> {
        let parse = |text: &str| {
            let first = text.split('|').next()?;
            let mut words = first.split([' ', '(', ')']).filter(|word| !word.is_empty());
            let name = words.next()?.split(':').next()?.to_owned();
            let bound = words.next().zip(words.next());
            Some(Self {
                name,
                bound: bound.map(|(test, version)| (test.to_owned(), version.to_owned())),
            })
        };
        depends.split(',').filter_map(parse).collect()
    }

    fn is_part_of(&self, family: &[&str]) -> bool {
        family.iter().any(|part| self.name.contains(part))
    }

    fn is_met_by(&self, version: &str) -> bool {
        self.bound
            .as_ref()
            .is_none_or(|(test, bound)| compare(version, test, bound))
    }

    fn is_met_by_this_machine(&self) -> bool {
        let installed = |name: &str| {
            let format = "--showformat=${db:Status-Status} ${Version}\n";
            let text = process::output(Command::new("dpkg-query").args(["--show", format, name]));
            text.ok()?
                .lines()
                .find_map(|line| line.strip_prefix("installed ").map(str::to_owned))
        };
        // The `t64` renaming changed nothing on 64-bit machines.
        let version =
            installed(&self.name).or_else(|| installed(self.name.trim_end_matches("t64")));
        !self.is_part_of(&ROCM)
            && !self.is_part_of(&LLVM)
            && version.is_some_and(|version| self.is_met_by(&version))
    }
}

fn compare(left: &str, test: &str, right: &str) -> bool {
    process::output(Command::new("dpkg").args(["--compare-versions", left, test, right])).is_ok()
}

/// The newest 7.x version of a ROCm package, in whichever suite it is.
pub fn newest(apt: &Apt, name: &str) -> Result<Package> {
    apt.versions(name)
        .into_iter()
        .find(|package| package.version.starts_with("7."))
        .with_context(|| format!("no Debian suite has {name} 7.x; install ROCm and set ROCM_PATH"))
}

/// The version to fetch of a package that is asked for. With a bound, as in `libgcc-s1 (>= 13)`, it
/// is the oldest that will do.
fn choose(apt: &Apt, root: &Dependency) -> Result<Package> {
    if root.is_part_of(&ROCM) && root.bound.is_none() {
        return newest(apt, &root.name);
    }
    (apt.versions(&root.name)
        .into_iter()
        .rfind(|package| root.is_met_by(&package.version)))
    .with_context(|| format!("no Debian suite satisfies {root:?}"))
}

/// The packages `roots`, and what they need that this machine lacks and that is not `left_out`.
pub fn with_dependencies(
    apt: &Apt,
    roots: &[&str],
    left_out: impl Fn(&str) -> bool,
) -> Result<Vec<Package>> {
    let mut chosen: BTreeMap<String, Package> = BTreeMap::new();
    let mut open: Vec<Dependency> = Vec::new();
    for root in roots.iter().flat_map(|root| Dependency::parse_all(root)) {
        let package = choose(apt, &root)?;
        open.extend(Dependency::parse_all(&package.depends));
        chosen.insert(package.name.clone(), package);
    }
    let mut seen: Vec<Dependency> = Vec::new();
    while let Some(need) = open.pop() {
        let is_unwanted = NOT_FETCHED
            .iter()
            .any(|prefix| need.name.starts_with(prefix));
        if is_unwanted || left_out(&need.name) || seen.contains(&need) {
            continue;
        }
        seen.push(need.clone());
        let met = match chosen.get(&need.name) {
            Some(package) => need.is_met_by(&package.version),
            None => need.is_met_by_this_machine(),
        };
        if met {
            continue;
        }
        let suits = |package: &Package| {
            seen.iter()
                .filter(|other| other.name == need.name)
                .all(|other| other.is_met_by(&package.version))
        };
        // A program may need a library of an older ROCm, whose package has another name.
        let package = match need.is_part_of(&ROCM).then(|| newest(apt, &need.name)) {
            Some(Ok(package)) => Some(package).filter(suits),
            _ => apt.versions(&need.name).into_iter().rfind(suits),
        };
        let package = package.with_context(|| format!("no Debian suite satisfies {need:?}"))?;
        open.extend(Dependency::parse_all(&package.depends));
        chosen.insert(package.name.clone(), package);
    }
    Ok(chosen.into_values().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_depends_field_gives_names_and_bounds() {
        let needs =
            Dependency::parse_all("libc6 (>= 2.38), python3:any, clang-22 (= 1:22.1.8-1) | clang");
        let names: Vec<_> = needs.iter().map(|need| need.name.as_str()).collect();
        assert_eq!(names, ["libc6", "python3", "clang-22"]);
        assert_eq!(needs[1].bound, None);
        assert_eq!(needs[2].bound, Some(("=".into(), "1:22.1.8-1".into())));
    }
}
