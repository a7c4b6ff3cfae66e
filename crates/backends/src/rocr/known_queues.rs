//! Every queue that was made through our hooks, and noticing packets on any other.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rocm::hsa::{Agent, Queue, StagingBuffer, Status};
use rustc_hash::{FxHashMap, FxHashSet};
use shard::{NodeId, NoticeKind, QueueId};

use super::Rocr;
use super::queues::Request;
use crate::lock;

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
    staging: FxHashMap<usize, StagingBuffer>,
}

#[derive(Default)]
pub struct KnownQueues {
    table: Mutex<Table>,
    has_met_stranger: AtomicBool,
}

impl KnownQueues {
    pub fn get(&self, handle: *const Queue) -> Option<KnownQueue> {
        lock(&self.table).by_address.get(&handle.addr()).copied()
    }
}

impl Rocr {
    /// Notes a queue that needs no notice: its kernels are recorded, or it runs none, or their loss has been stated.
    ///
    /// # Safety
    /// The queue is live.
    pub unsafe fn know_queue(&self, handle: *const Queue, agent: Option<Agent>) {
        // SAFETY: the caller's promise.
        let id = unsafe { (*handle).id };
        let node = agent
            .and_then(|agent| self.gpu(agent))
            .map(|gpu| gpu.node_id());
        let mut table = lock(&self.known_queues.table);
        table.ids.insert(id);
        let known = KnownQueue {
            id,
            node,
            number: None,
            is_destroyed: false,
        };
        table.by_address.insert(handle.addr(), known);
    }

    /// Gives a known queue the number that its dispatches are recorded under.
    pub fn number_queue(&self, handle: *const Queue) -> QueueId {
        let number = self.recorder.next_queue();
        if let Some(known) = lock(&self.known_queues.table)
            .by_address
            .get_mut(&handle.addr())
        {
            known.number = Some(number);
        }
        number
    }

    /// Makes a queue that we do not intercept, through the entry below ours.
    pub fn create_plain_queue(&self, request: Request) -> Result<*mut Queue, Status> {
        let handle = request.through(self.hsa.queue_create)?;
        // SAFETY: the queue is new.
        self.if_live(|| unsafe { self.know_queue(handle, Some(request.agent)) });
        Ok(handle)
    }

    /// Makes an intercept queue that can take a batch of any size.
    pub fn create_intercept_queue(&self, request: Request) -> Result<*mut Queue, Status> {
        let handle = request.through(self.hsa.intercept_create)?;
        // SAFETY: the queue is a new intercept queue, and the release is checked.
        self.if_live(|| unsafe {
            self.know_queue(handle, Some(request.agent));
            match self.is_from_rocm_7.then(|| StagingBuffer::enlarge(&*handle)) {
                None | Some(Ok(None)) => {}
                Some(Ok(Some(buffer))) => {
                    // An earlier one at this address is of a queue that is gone.
                    lock(&self.known_queues.table).staging.insert(handle.addr(), buffer);
                }
                Some(Err(cause)) => {
                    let text = format!(
                        "this ROCr may crash if more than 256 packets are sent at once while it is profiled, and it cannot be guarded against that: {cause}"
                    );
                    self.recorder.notice(NoticeKind::Warning, text);
                }
            }
        });
        Ok(handle)
    }

    /// Destroys a queue of either kind, through the entry below ours.
    ///
    /// # Safety
    /// As for `hsa_queue_destroy`.
    pub unsafe fn destroy_queue(&self, handle: *mut Queue) -> Status {
        let staging = self.if_live(|| {
            let mut table = lock(&self.known_queues.table);
            table
                .by_address
                .entry(handle.addr())
                .and_modify(|known| known.is_destroyed = true);
            table.staging.remove(&handle.addr())
        });
        // SAFETY: the caller's promise, and the buffer is dropped only after the queue.
        unsafe {
            staging.iter().flatten().for_each(|buffer| buffer.restore());
            (self.hsa.queue_destroy)(handle)
        }
    }

    /// States a loss if the application is writing to a queue that was made behind our hooks.
    ///
    /// # Safety
    /// The queue is live.
    #[cold]
    pub unsafe fn check_queue_is_known(&self, handle: *const Queue) {
        let known = &self.known_queues;
        if known.has_met_stranger.load(Relaxed) || !self.recorder.request.needs_queues() {
            return;
        }
        // SAFETY: the caller's promise.
        let id = unsafe { (*handle).id };
        if !lock(&known.table).ids.contains(&id) && !known.has_met_stranger.swap(true, Relaxed) {
            let text = format!(
                "kernels are missing: the application sent packets to a queue that rocprof-rs does not follow, because \
                 ROCr made it in a way that is not known here; {}",
                self.recorder.other_backend_advice()
            );
            self.recorder.notice(NoticeKind::Loss, text);
        }
    }
}
