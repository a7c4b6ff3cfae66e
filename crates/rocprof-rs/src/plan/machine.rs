//! What planning needs to know of the machine. Tests make one up.

use std::path::PathBuf;

use rocm::search;
use rocm::topology::{self, Agent};

use crate::options::run::RunOptions;

pub trait Machine {
    fn gpus(&self) -> Vec<Agent>;

    /// The folders in which to look for ROCm's libraries and counter definitions, in order.
    fn rocm_folders(&self, options: &RunOptions) -> Vec<PathBuf>;
}

pub struct ThisMachine;

impl Machine for ThisMachine {
    /// A machine without the driver has no GPUs. That is no error, since a login node plans for
    /// the nodes that `srun` will use.
    fn gpus(&self) -> Vec<Agent> {
        let mut agents = topology::read().unwrap_or_default();
        agents.retain(|agent| agent.is_gpu);
        agents
    }

    fn rocm_folders(&self, options: &RunOptions) -> Vec<PathBuf> {
        search::folders(options.rocm_root.as_deref(), None, &options.command)
    }
}
