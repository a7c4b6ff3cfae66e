//! Copies of all that a soak runs, so that it can go on while the tree is rebuilt.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;
use xtask::{process, workspace};

use crate::rig::{Case, Stack};

/// The kernels of the modules that HIP loads and unloads.
pub const MODULE_KERNELS: [&str; 2] = ["early", "later"];
/// The kernel that hsa_app.h dispatches.
pub const QUEUE_KERNEL: &str = "first";

/// The name of the file that has `kernel` for a model of GPU.
pub fn code_object(kernel: &str, gpu: &str) -> String {
    format!("{kernel}-{gpu}.co")
}

/// Where the soaks of this tree keep their copies, and the files of failures.
pub fn home() -> PathBuf {
    workspace::target().join("soak")
}

pub struct Kit {
    pub case: Case,
    pub interpreter: PathBuf,
    _copies: TempDir,
}

impl Kit {
    pub fn new(stack: Stack) -> Result<Self> {
        fs::create_dir_all(home())?;
        // Soaks that start together would compile into the same files.
        let building = File::create(home().join("lock"))?;
        building.lock()?;
        let copies = tempfile::Builder::new()
            .prefix("programs-")
            .tempdir_in(home())?;
        let copy = |from: PathBuf, name: &str| {
            let to = copies.path().join(name);
            process::copy_program(&from, &to).map(|()| to)
        };

        let mut case = Case::new(stack)?;
        case.built = Box::leak(Box::new(case.built.copy_to(copies.path())?));
        let interpreter = copy(case.app("soak_marked.hip")?, "soak_marked")?;
        copy(case.app("soak_queues_plugin.cpp")?, "soak_queues_plugin")?;
        for (gpu, arch) in [("mi300x", "gfx942"), ("mi210", "gfx90a")] {
            for (kernel, words) in [QUEUE_KERNEL].into_iter().chain(MODULE_KERNELS).zip(1..) {
                copy(case.module(arch, kernel, words)?, &code_object(kernel, gpu))?;
            }
        }
        Ok(Self {
            case,
            interpreter,
            _copies: copies,
        })
    }
}
