//! Every queue that was made through our hooks.

use std::sync::Mutex;

use rocm::hsa::{Queue, StagingBuffer};
use rustc_hash::{FxHashMap, FxHashSet};
use shard::{NodeId, QueueId};

use crate::process::panics::lock;

#[derive(Clone, Copy)]
pub struct KnownQueue {
    /// ROCr's id, which unlike the address is never used again.
    pub id: u64,
    pub node: Option<NodeId>,
    /// `None` unless its dispatches are recorded under a number.
    pub number: Option<QueueId>,
    pub is_destroyed: bool,
}

#[derive(Default)]
struct Table {
    /// A destroyed queue stays, since ROCr's last events about its scratch memory come afterwards.
    by_address: FxHashMap<usize, KnownQueue>,
    /// The users of a counted queue have handles of their own, with the same id.
    ids: FxHashSet<u64>,
    /// The room that intercept queues have been lent, by their addresses.
    staging: FxHashMap<usize, StagingBuffer>,
}

#[derive(Default)]
pub struct KnownQueues(Mutex<Table>);

impl KnownQueues {
    pub fn get(&self, handle: *const Queue) -> Option<KnownQueue> {
        lock(&self.0).by_address.get(&handle.addr()).copied()
    }

    pub fn has_id(&self, id: u64) -> bool {
        lock(&self.0).ids.contains(&id)
    }

    pub fn add(&self, handle: *const Queue, id: u64, node: Option<NodeId>) {
        let known = KnownQueue {
            id,
            node,
            number: None,
            is_destroyed: false,
        };
        let mut table = lock(&self.0);
        table.ids.insert(id);
        table.by_address.insert(handle.addr(), known);
    }

    pub fn set_number(&self, handle: *const Queue, number: QueueId) {
        if let Some(known) = lock(&self.0).by_address.get_mut(&handle.addr()) {
            known.number = Some(number);
        }
    }

    /// An earlier buffer for this address is of a queue that is gone, and is dropped.
    pub fn keep_staging_buffer(&self, handle: *const Queue, buffer: StagingBuffer) {
        lock(&self.0).staging.insert(handle.addr(), buffer);
    }

    /// Notes that a queue is being destroyed, and returns the buffer that it was lent.
    pub fn mark_destroyed(&self, handle: *const Queue) -> Option<StagingBuffer> {
        let mut table = lock(&self.0);
        if let Some(known) = table.by_address.get_mut(&handle.addr()) {
            known.is_destroyed = true;
        }
        table.staging.remove(&handle.addr())
    }
}
