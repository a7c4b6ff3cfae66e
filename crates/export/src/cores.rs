//! Spreading work over the cores that this process may use.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;

use anyhow::Result;

/// Reading a shard is sequential, and cannot feed more than this.
const MOST: usize = 8;

/// It heeds the affinity mask and the cgroup's quota, as a job step needs.
pub fn count() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MOST)
    });
    *COUNT
}

/// Works through `items` on this thread, and if they are `worth_threads`, on as many more as can be had.
pub fn each<T>(
    items: impl ExactSizeIterator<Item = T> + Send,
    worth_threads: bool,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let helpers = if worth_threads {
        items.len().min(count()).saturating_sub(1)
    } else {
        0
    };
    let items = Mutex::new(items);
    let drain = || {
        std::iter::from_fn(|| items.lock().unwrap_or_else(PoisonError::into_inner).next())
            .try_for_each(&work)
    };
    thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers)
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, drain).ok())
            .collect();
        let joined = |helper: thread::ScopedJoinHandle<_>| {
            helper
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        helpers
            .into_iter()
            .fold(drain(), |outcome, helper| outcome.and(joined(helper)))
    })
}
