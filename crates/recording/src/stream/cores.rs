//! Spreading work over the cores that this process may use.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;

use anyhow::Result;

/// Reading a shard is sequential, and cannot feed more cores than this.
const MOST: usize = 8;

/// The number of cores to use. It heeds the affinity mask and the cgroup's quota, as a job step
/// needs.
pub fn count() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MOST)
    });
    *COUNT
}

/// Works through `items` on this thread, and if they are `worth_threads`, on as many more as can be
/// had.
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

#[test]
fn every_item_is_worked_on_once_and_any_failure_is_returned() {
    let mut items = [0; 100];
    let raise = |item: &mut i32| {
        *item += 1;
        Ok(())
    };
    each(items.iter_mut(), true, raise).unwrap();
    assert_eq!(items, [1; 100]);

    let fail = |item| {
        if item == 99 {
            anyhow::bail!("the disk is full")
        } else {
            Ok(())
        }
    };
    assert_eq!(
        each(0..100, true, fail).unwrap_err().to_string(),
        "the disk is full"
    );
}
