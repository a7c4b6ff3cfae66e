//! `--profile-mpi-ranks`: whether this launcher profiles its application at all.

use std::ffi::OsString;
use std::path::Path;

use launch::ParallelJob;

use crate::options::run::RunOptions;

/// Programs that start ranks of their own, and the modules of Python that do.
const RANK_STARTERS: [&str; 8] = [
    "torchrun",
    "torch.distributed.run",
    "torch.distributed.launch",
    "deepspeed",
    "accelerate",
    "mpirun",
    "mpiexec",
    "srun",
];

/// Whether this launcher's rank is not among those to profile.
///
/// A command in which any word names a starter of ranks is never left out, since the ranks that it
/// starts have other numbers. Each of them decides for itself.
pub fn is_left_out(options: &RunOptions, job: &ParallelJob) -> bool {
    let (Some(wanted), Some(rank)) = (&options.ranks, job.rank) else {
        return false;
    };
    let starts_ranks = |word: &OsString| {
        let name = Path::new(word).file_name().unwrap_or_default();
        RANK_STARTERS.iter().any(|starter| name == *starter)
    };
    let command = &options.command;
    !wanted.contains(rank.index) && !command.is_empty() && !command.iter().any(starts_ranks)
}
