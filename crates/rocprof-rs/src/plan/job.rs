//! The parallel job that this launcher is a rank of, from its environment.

use launch::rendezvous::JobId;
use shard::Rank;
use xxhash_rust::xxh3::xxh3_64;

/// Variables that are the same on each rank of one launch, and that no other launch has.
const UNIQUE: [&str; 7] = [
    "OMPI_MCA_orte_precondition_transports",
    "OMPI_MCA_ess_base_jobid",
    "PMIX_NAMESPACE",
    "I_MPI_HYDRA_UUID",
    "PALS_APID",
    "FLUX_JOB_ID",
    "PMI_JOBID",
];
/// The same for torchrun, but a rerun may have the same values.
const TORCHRUN: [&str; 4] = [
    "TORCHELASTIC_RUN_ID",
    "TORCHELASTIC_RESTART_COUNT",
    "MASTER_ADDR",
    "MASTER_PORT",
];
const JOB_IDS: [&str; 3] = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"];
/// A requeued job keeps its id, and a cluster's ids come round again.
const ATTEMPT: [&str; 3] = [
    "SLURM_RESTART_COUNT",
    "SLURM_JOB_START_TIME",
    "SLURM_CLUSTER_NAME",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub rank: Option<Rank>,
    /// The scheduler's id, or 0.
    pub id: String,
    /// SLURM's step, or a short id of what another launcher started.
    pub step: String,
    /// Set if other ranks were started with this one.
    pub shared: Option<JobId>,
    pub array_task: Option<ArrayTask>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ArrayTask {
    pub index: u64,
    /// The lowest and highest index in the array.
    pub bounds: [u64; 2],
}

impl Job {
    pub fn of_this_process() -> Self {
        Self::from_environment(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    }

    fn from_environment(variable: impl Fn(&str) -> Option<String>) -> Self {
        let rank = launch::rank_in_environment(&variable);
        let id = JOB_IDS
            .into_iter()
            .find_map(&variable)
            .unwrap_or("0".into())
            .replace(['/', ' ', ':'], "_");
        let values = |names: &[&str]| {
            names
                .iter()
                .filter_map(|name| variable(name))
                .collect::<Vec<_>>()
                .join("\n")
        };
        let is_torchrun = launch::has_own_rank_variable(&variable);
        // mpirun's own node runs outside the step of the others, and each torchrun may have a step of its own.
        let has_own_steps = is_torchrun
            || variable("OMPI_MCA_orte_hnp_uri")
                .or(variable("OMPI_COMM_WORLD_RANK"))
                .is_some();
        let slurm_step = launch::slurm_step(&variable);
        let launcher = if is_torchrun {
            values(&TORCHRUN)
        } else {
            values(&UNIQUE)
        };
        let own_step = slurm_step.filter(|_| !has_own_steps);
        let world = rank.and_then(|rank| rank.world_size);
        let hash = xxh3_64(
            format!("{}\n{launcher}\n{own_step:?}\n{world:?}", values(&ATTEMPT)).as_bytes(),
        );
        let is_parallel = rank.is_some() && world != Some(1);
        let step = match (is_parallel, own_step) {
            (true, None) => format!("{:06x}", hash >> 40),
            _ => slurm_step.unwrap_or(0).to_string(),
        };
        let shared = is_parallel.then(|| JobId {
            id: format!("job-{id}.{step}-{:08x}", hash as u32),
            is_unique: own_step.is_some() || !is_torchrun && !launcher.is_empty(),
        });
        let number = |name: &str| variable(name)?.parse().ok();
        let array_task = number("SLURM_ARRAY_TASK_ID").map(|index| ArrayTask {
            index,
            bounds: [
                number("SLURM_ARRAY_TASK_MIN").unwrap_or(0),
                number("SLURM_ARRAY_TASK_MAX").unwrap_or(u64::MAX),
            ],
        });
        Self {
            rank,
            id,
            step,
            shared,
            array_task,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(environment: &str) -> Option<String> {
        let lookup = |name: &str| {
            environment
                .split(' ')
                .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        Job::from_environment(lookup).shared.map(|shared| shared.id)
    }

    #[test]
    fn ranks_of_one_launch_agree_and_other_launches_differ() {
        let srun = "SLURM_JOB_ID=7 SLURM_STEP_NUM_TASKS=2";
        let mpirun = "SLURM_JOB_ID=7 OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE";
        let torchrun = "SLURM_JOB_ID=7 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none MASTER_PORT";
        let launches = [
            [
                format!("{srun} SLURM_STEP_ID=0 SLURM_PROCID=0"),
                format!("{srun} SLURM_STEP_ID=0 SLURM_PROCID=1"),
            ],
            [0, 1].map(|rank| format!("{srun} SLURM_STEP_ID=1 SLURM_PROCID={rank}")),
            [0, 1].map(|rank| {
                format!("{srun} SLURM_STEP_ID=0 SLURM_RESTART_COUNT=1 SLURM_PROCID={rank}")
            }),
            [
                format!("{mpirun}=a OMPI_COMM_WORLD_RANK=0"),
                format!("{mpirun}=a OMPI_COMM_WORLD_RANK=1 SLURM_STEP_ID=3"),
            ],
            [0, 1].map(|rank| format!("{mpirun}=b OMPI_COMM_WORLD_RANK={rank}")),
            [0, 1].map(|rank| {
                format!("{torchrun}=29500 RANK={rank} SLURM_STEP_ID={rank} SLURM_PROCID=0")
            }),
            [0, 1].map(|rank| format!("{torchrun}=29501 RANK={rank}")),
            [0, 1].map(|rank| format!("FLUX_JOB_ID=f2 FLUX_JOB_SIZE=2 FLUX_TASK_RANK={rank}")),
        ];
        let ids: std::collections::HashSet<String> = (launches.iter())
            .map(|[first, second]| {
                id(first)
                    .filter(|_| id(first) == id(second))
                    .unwrap_or_else(|| panic!("{first}"))
            })
            .collect();
        assert_eq!(ids.len(), launches.len());
    }

    #[test]
    fn a_batch_script_and_a_step_of_one_task_share_with_nobody() {
        assert_eq!(id("SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=4"), None);
        assert_eq!(
            id("SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1"),
            None
        );
    }
}
