//! Having a child disassemble code with comgr.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use recording::assembly::{Disassembler, MachineCode, Text};
use rocm::{comgr, libraries, search};

use super::question::Question;
use crate::options::run::RunOptions;

/// Where to look for the library. A recording never says, since it may be someone else's.
#[derive(Debug)]
pub struct Comgr {
    rocm_root: Option<PathBuf>,
    command: Vec<OsString>,
}

impl Comgr {
    pub const OF_THIS_MACHINE: &Self = &Self {
        rocm_root: None,
        command: Vec::new(),
    };

    /// Looks in the application's ROCm too.
    pub fn for_run(options: &RunOptions) -> &'static Self {
        Box::leak(Box::new(Self {
            rocm_root: options.rocm_root.clone(),
            command: options.command.clone(),
        }))
    }
}

impl Disassembler for Comgr {
    fn disassemble(&self, functions: Vec<MachineCode>) -> Result<Vec<Text>> {
        let folders = search::folders(self.rocm_root.as_deref(), None, &self.command);
        let library = libraries::find(&folders, &comgr::FILE_NAMES);
        let library = library.context("ROCm's libamd_comgr.so is not found; set ROCM_PATH")?;
        Question::Disassemble { library, functions }
            .ask()
            .context("comgr cannot disassemble")
    }
}
