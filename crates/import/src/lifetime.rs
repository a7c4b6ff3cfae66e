//! When and where a process ran, as far as its files tell.

use std::collections::BTreeSet;

#[derive(Default)]
pub struct Lifetime {
    /// Since the host's boot: the process's start and end, or else those of its kernels.
    pub times: Option<[u64; 2]>,
    /// The GPUs of those kernels. It is empty where the times are the process's own.
    pub gpus: BTreeSet<String>,
    /// Empty if the files do not say.
    pub hostname: String,
}
