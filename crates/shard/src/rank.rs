//! A process's rank in a parallel job, from its environment.

use serde::{Deserialize, Serialize};

/// Pairs of rank and size variables. The launcher nearest to the process comes first, since
/// torchrun under mpirun under srun leaves the variables of all three.
const LAUNCHERS: [(&str, &str); 6] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PALS_RANKID", "PMI_SIZE"),
    ("FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
    ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
];
/// SLURM's batch, extern and interactive steps have ids from here up.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank {
    pub index: u32,
    pub world_size: Option<u32>,
}

impl Rank {
    pub fn of_this_process() -> Option<Self> {
        Self::from_environment(|name| std::env::var(name).ok())
    }

    pub fn from_environment(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name: &str| variable(name)?.trim().parse::<u32>().ok();
        let pair = |(rank, size): (&str, &str)| {
            Some(Self { index: number(rank)?, world_size: number(size) })
        };
        let in_task_step = || number("SLURM_STEP_ID").is_some_and(|step| step < FIRST_SPECIAL_STEP);
        pair(("RANK", "WORLD_SIZE"))
            .filter(|rank| rank.world_size.is_some())
            .or_else(|| LAUNCHERS.into_iter().find_map(pair))
            .or_else(|| pair(("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")).filter(|_| in_task_step()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(environment: &str) -> Option<(u32, Option<u32>)> {
        let lookup = |name: &str| {
            environment
                .split(' ')
                .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        Rank::from_environment(lookup).map(|rank| (rank.index, rank.world_size))
    }

    #[test]
    fn the_innermost_launcher_names_the_rank() {
        let srun = "SLURM_PROCID=1 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2";
        assert_eq!(rank(srun), Some((1, Some(2))));
        assert_eq!(
            rank(&format!("{srun} OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8")),
            Some((5, Some(8)))
        );
        assert_eq!(rank(&format!("{srun} RANK=11 WORLD_SIZE=16")), Some((11, Some(16))));
    }

    #[test]
    fn batch_and_interactive_steps_and_a_stray_rank_variable_are_not_ranks() {
        assert_eq!(rank("SLURM_PROCID=0 SLURM_NTASKS=4"), None);
        assert_eq!(rank("SLURM_PROCID=0 SLURM_STEP_ID=4294967290"), None);
        assert_eq!(rank("RANK=3"), None);
    }
}
