//! A private apt, with its own lists, that sees this machine's suite and Debian's newer ones.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::process;

/// ROCm reaches these suites in turn, from last to first.
const NEWER_SUITES: [&str; 4] = ["stable", "testing", "unstable", "experimental"];
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// One version of a package in the archive.
#[derive(Clone, Debug)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub depends: String,
}

impl Package {
    pub fn pinned(&self) -> String {
        format!("{}={}", self.name, self.version)
    }
}

pub struct Apt {
    state: TempDir,
}

impl Apt {
    /// Downloads the package lists, whose signatures apt checks.
    pub fn update() -> Result<Self> {
        let state = tempfile::tempdir()?;
        let root = state.path();
        for folder in ["lists/partial", "cache/archives/partial", "parts"] {
            fs::create_dir_all(root.join(folder))?;
        }
        fs::write(root.join("status"), "")?;
        let sources: String = sources()?
            .iter()
            .map(|(mirror, suite)| {
                format!(
                    "deb [arch=amd64 target=Packages signed-by={KEYRING}] {mirror} {suite} main\n"
                )
            })
            .collect();
        fs::write(root.join("sources.list"), sources)?;
        let settings = format!(
            "Dir::Etc::SourceList \"{root}/sources.list\";\n\
             Dir::Etc::SourceParts \"{root}/parts\";\n\
             Dir::State::Lists \"{root}/lists\";\n\
             Dir::State::Status \"{root}/status\";\n\
             Dir::Cache \"{root}/cache\";\n\
             Dir::Cache::pkgcache \"pkgcache.bin\";\n\
             Acquire::Retries \"3\";\n\
             #clear APT::Update::Post-Invoke;\n\
             #clear APT::Update::Post-Invoke-Success;\n",
            root = root.display()
        );
        fs::write(root.join("apt.conf"), settings)?;
        let apt = Self { state };
        // A mirror may lack a suite. That only matters if a package is then missing.
        if let Err(error) = process::output(apt.command("apt-get").arg("update")) {
            eprintln!("Some package lists are unavailable: {error}");
        }
        Ok(apt)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .arg("--config-file")
            .arg(self.state.path().join("apt.conf"))
            .env("LC_ALL", "C");
        command
    }

    /// Every version of a package, newest first.
    pub fn versions(&self, name: &str) -> Vec<Package> {
        let text = process::output(self.command("apt-cache").args(["show", name]));
        text.unwrap_or_default()
            .split("\n\n")
            .filter_map(parse_stanza)
            .collect()
    }

    /// Downloads the packages and returns their files, in the same order.
    pub fn download(&self, packages: &[Package]) -> Result<Vec<PathBuf>> {
        let folder = self.state.path().join("cache");
        let pinned = packages.iter().map(Package::pinned);
        process::output(
            self.command("apt-get")
                .arg("download")
                .args(pinned)
                .current_dir(&folder),
        )?;
        let files: Vec<PathBuf> = fs::read_dir(folder)?
            .flatten()
            .map(|file| file.path())
            .collect();
        let file_of = |package: &Package| {
            let prefix = format!("{}_", package.name);
            files
                .iter()
                .find(|file| {
                    file.file_name()
                        .is_some_and(|name| name.to_string_lossy().starts_with(&prefix))
                })
                .cloned()
                .with_context(|| format!("apt did not download {}", package.name))
        };
        packages.iter().map(file_of).collect()
    }
}

fn parse_stanza(stanza: &str) -> Option<Package> {
    let field = |name: &str| {
        stanza
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .map(str::to_owned)
    };
    Some(Package {
        name: field("Package: ")?,
        version: field("Version: ")?,
        depends: field("Depends: ").unwrap_or_default(),
    })
}

/// Pairs of mirror and suite: the machine's own Debian sources, then the newer suites on its
/// mirror.
fn sources() -> Result<Vec<(String, String)>> {
    let configured = process::output(Command::new("apt-get").args([
        "indextargets",
        "--no-release-info",
        "--format",
        "$(REPO_URI) $(RELEASE)",
    ]))
    .context("ROCm is not installed, and fetching it needs apt; install ROCm and set ROCM_PATH")?;
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let is_debian = release.lines().any(|line| line == "ID=debian");
    let codename = release
        .lines()
        .find_map(|line| line.strip_prefix("VERSION_CODENAME="));
    let codename = codename.filter(|_| is_debian).unwrap_or("stable");

    let mut sources: Vec<(String, String)> = configured
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(mirror, suite)| {
            is_debian && is_archive(mirror) && suite.trim_end_matches("-security") == codename
        })
        .map(|(mirror, suite)| (mirror.to_owned(), suite.to_owned()))
        .collect();
    let own = sources
        .iter()
        .find(|(_, suite)| suite == codename)
        .map(|(mirror, _)| mirror.clone());
    let Some(mirror) = env::var("DEBIAN_MIRROR").ok().or(own) else {
        bail!(
            "apt has no Debian mirror configured; set DEBIAN_MIRROR, \
             or install ROCm and set ROCM_PATH"
        );
    };
    sources.extend(NEWER_SUITES.map(|suite| (mirror.clone(), suite.to_owned())));
    sources.sort();
    sources.dedup();
    Ok(sources)
}

/// Vendors' repositories reuse Debian's suite names, under paths such as `/linux/debian`.
fn is_archive(mirror: &str) -> bool {
    !mirror.contains("/linux/") && !mirror.contains("/repos/")
}
