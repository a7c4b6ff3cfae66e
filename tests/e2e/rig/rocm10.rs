//! Building the stand-ins of tests/rocm10, and putting them between a program and ROCm 7.2.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use xtask::{process, workspace};

use super::apps::product;
use super::case::Case;
use super::needs::{sdk_root, skip};

const AQLPROFILE: &str = "libhsa-amd-aqlprofile64.so";
const SDK_FILE: &str = "librocprofiler-sdk.so.1";

/// The rocprofiler-sdk that lies beside ROCr.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sdk {
    /// The stand-in, in an application that asks it to trace without intercept queues.
    Inline,
    /// The stand-in, which the launcher must tell to use intercept queues.
    Intercepting,
    /// The real one under `ROCM_PATH`, which can count, with a layer for `hsa_amd_queue_create`.
    Real,
}

pub fn source(name: &str) -> PathBuf {
    workspace::root().join("tests/rocm10").join(name)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        files.extend(if path.is_dir() {
            files_in(&path)?
        } else {
            vec![path]
        });
    }
    Ok(files)
}

/// Puts `first` at the head of a list that `command` has in a variable.
fn prepend(command: &mut Command, variable: &str, first: &Path) -> Result<()> {
    let rest = command
        .get_envs()
        .find(|(name, _)| *name == variable)
        .and_then(|(_, list)| list);
    let rest = env::split_paths(rest.with_context(|| format!("{variable} is not set"))?);
    let list = env::join_paths([first.to_owned()].into_iter().chain(rest))?;
    command.env(variable, list);
    Ok(())
}

impl Case {
    /// A C++ compiler that finds ROCm 7.2's headers after all others.
    pub fn cxx(&self) -> Command {
        let mut command = Command::new("c++");
        command
            .args(["-std=c++17", "-idirafter"])
            .arg(self.rocm().runtime.root.join("include"));
        command
    }

    fn build(&self, name: &str, sources: &[PathBuf], flags: &[&OsStr]) -> Result<PathBuf> {
        let all = files_in(&source(""))?;
        let headers = all
            .iter()
            .filter(|path| path.extension().is_some_and(|kind| kind == "h"));
        let inputs: Vec<&Path> = sources
            .iter()
            .chain(headers)
            .map(PathBuf::as_path)
            .collect();
        product(&format!("rocm10/{name}"), &inputs, |output| {
            let mut command = self.cxx();
            command
                .args(sources)
                .args(flags)
                .args(["-Wl,--allow-shlib-undefined", "-o"]);
            process::output(command.arg(output)).map(drop)
        })
    }

    fn stand_in(&self, folder: &str, name: &str, flags: &[&OsStr]) -> Result<PathBuf> {
        let mut sources = files_in(&source(folder))?;
        sources.retain(|path| path.extension().is_some_and(|kind| kind == "cpp"));
        let shared = ["-shared", "-fPIC", "-fvisibility=hidden"].map(OsStr::new);
        self.build(name, &sources, &[&shared, flags].concat())
    }

    /// Builds one of tests/rocm10/programs.
    pub fn rocm_10_program(&self, name: &str) -> Result<PathBuf> {
        let rocr = self
            .runtime()
            .library("libhsa-runtime64.so")
            .context("there is no ROCr")?;
        self.build(
            name,
            &[source(&format!("programs/{name}.cpp"))],
            &[rocr.as_ref()],
        )
    }

    pub(super) fn preload_rocm_10(&self, command: &mut Command) -> Result<()> {
        // AMD's builds hand their own table to tools before the stand-in can replace it.
        if !self.rocm().from_debian || self.runtime().library("libamdhip64.so.7").is_none() {
            return Err(skip("needs Debian's ROCm 7.2"));
        }
        prepend(
            command,
            "LD_PRELOAD",
            &self.stand_in("runtime", "librocm10.so", &[])?,
        )
    }

    /// Has `command` load ROCr from a folder that also has an SDK, as in AMD's packages.
    pub fn add_sdk(&self, command: &mut Command, sdk: Sdk) -> Result<()> {
        let root = self.machine().join("rocm10");
        let folder = root.join("lib");
        fs::create_dir_all(&folder)?;
        let library = if sdk == Sdk::Real {
            let real = sdk_root()?;
            let lib = real.join("lib");
            let file = real.join("lib").join(SDK_FILE);
            if !lib.join("librocprofiler-sdk.so.1.0.0").exists() {
                return Err(skip("needs rocprofiler-sdk 1.0 under ROCM_PATH"));
            }
            symlink(real.join("share"), root.join("share"))?;
            // ROCr opens it by this name for the SDK.
            symlink(lib.join(AQLPROFILE), folder.join(AQLPROFILE))?;
            // With the older kind of search path, the layer finds the real file before its own.
            let search = format!(
                "-Wl,--no-as-needed,--disable-new-dtags,-rpath,{}",
                lib.display()
            );
            let name = format!("layer{}.so", real.display().to_string().replace('/', "-"));
            self.stand_in("sdk_layer", &name, &[search.as_ref(), file.as_ref()])?
        } else {
            self.stand_in(
                "sdk",
                SDK_FILE,
                &[format!("-Wl,-soname,{SDK_FILE}").as_ref()],
            )?
        };
        let rocr = "libhsa-runtime64.so.1";
        symlink(library, folder.join(SDK_FILE))?;
        symlink(
            self.runtime().library(rocr).context("there is no ROCr")?,
            folder.join(rocr),
        )?;
        prepend(command, "LD_LIBRARY_PATH", &folder)
    }
}
