//! A ROCm to run on and to compile with: the installed one, else Debian's.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

pub use crate::toolchain::{Compiler, Runtime};
use crate::{debian, process};

#[derive(Clone, Debug)]
pub struct Rocm {
    pub runtime: Runtime,
    pub compiler: Compiler,
    pub from_debian: bool,
}

impl Rocm {
    pub fn find_or_fetch() -> Result<Self> {
        if let Some(installed) = Self::installed() {
            return Ok(installed);
        }
        let (runtime, compiler) = debian::rocm()?;
        Ok(Self {
            runtime,
            compiler,
            from_debian: true,
        })
    }

    fn installed() -> Option<Self> {
        let on_path = process::which("hipcc")
            .and_then(|hipcc| Some(fs::canonicalize(hipcc).ok()?.parent()?.parent()?.to_owned()));
        let root = [
            env::var_os("ROCM_PATH").map(PathBuf::from),
            on_path,
            Some("/opt/rocm".into()),
        ]
        .into_iter()
        .flatten()
        .find(|root| root.join("bin/hipcc").is_file())?;
        let llvm = process::output(Command::new(root.join("bin/hipconfig")).arg("--hipclangpath"))
            .map_or_else(|_| root.join("llvm/bin"), |path| path.trim().into());
        Some(Self {
            compiler: Compiler {
                hipcc: root.join("bin/hipcc"),
                llvm,
                environment: Vec::new(),
            },
            runtime: Runtime {
                library_path: vec![root.join("lib")],
                root,
            },
            from_debian: false,
        })
    }
}
