//! The two halves of a ROCm: the runtime that runs programs, and the compiler that builds them.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process;

/// The libraries that an application runs with.
#[derive(Clone, Debug)]
pub struct Runtime {
    pub root: PathBuf,
    pub library_path: Vec<PathBuf>,
}

impl Runtime {
    /// Makes `command` and its children load this runtime.
    pub fn apply(&self, command: &mut Command) -> Result<()> {
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let inherited = env::split_paths(&inherited).filter(|path| !path.as_os_str().is_empty());
        let path = env::join_paths(self.library_path.iter().cloned().chain(inherited))?;
        command.env("LD_LIBRARY_PATH", path);
        Ok(())
    }

    /// The path of the library file `name`, if this runtime has it.
    pub fn library(&self, name: &str) -> Option<PathBuf> {
        let system = self.root.join("lib/x86_64-linux-gnu");
        self.library_path
            .iter()
            .chain([&system])
            .map(|folder| folder.join(name))
            .find(|path| path.exists())
    }
}

#[derive(Clone, Debug)]
pub struct Compiler {
    pub hipcc: PathBuf,
    /// The folder of clang and the other LLVM programs.
    pub llvm: PathBuf,
    pub environment: Vec<(&'static str, OsString)>,
}

impl Compiler {
    /// A command for hipcc, or for another program that came with it.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.envs(self.environment.iter().cloned());
        command
    }

    /// Compiles a HIP source for the given architectures.
    pub fn build(
        &self,
        source: &Path,
        output: &Path,
        architectures: &[&str],
        flags: &[&str],
    ) -> Result<()> {
        process::output(
            self.command(&self.hipcc)
                .args(
                    architectures
                        .iter()
                        .map(|arch| format!("--offload-arch={arch}")),
                )
                .args(["-O2", "-Wl,--allow-shlib-undefined"])
                .arg(source)
                .args(flags)
                .arg("-o")
                .arg(output),
        )
        .with_context(|| format!("cannot compile {}", source.display()))?;
        Ok(())
    }
}
