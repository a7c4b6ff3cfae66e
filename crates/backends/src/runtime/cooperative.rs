//! ROCr has one cooperative queue per GPU, and counts its users.
//!
//! Destroying a wrapper would free that queue behind ROCr's back, and leaving a user counted
//! crashes ROCr at exit. So all users share one wrapper, each is given back through ROCr's own
//! handle, and the wrapper is abandoned.

use std::sync::Mutex;

use rocm::hsa::{Agent, Functions, Queue, Status};

use crate::process::panics::lock;
use crate::runtime::queue_request::QueueRequest;

struct SharedQueue {
    agent: Agent,
    /// ROCr's own handle.
    own: usize,
    wrapper: usize,
    users: u32,
}

#[derive(Default)]
pub struct CooperativeQueues(Mutex<Vec<SharedQueue>>);

/// What destroying a cooperative queue's wrapper comes to.
pub struct Released {
    /// The handle to destroy in its place.
    pub own: *mut Queue,
    pub was_last: bool,
}

impl CooperativeQueues {
    /// Makes a queue through `wrap`, unless it is a cooperative one that is wrapped already.
    pub fn create(
        &self,
        hsa: &Functions,
        request: QueueRequest,
        wrap: impl FnOnce() -> Result<*mut Queue, Status>,
    ) -> Result<*mut Queue, Status> {
        if !request.is_cooperative() {
            return wrap();
        }
        let mut all = lock(&self.0);
        // SAFETY: that is ROCr's entry, or the one that was there before ours.
        let own = unsafe { request.through(hsa.queue_create) }?;
        if let Some(shared) = all
            .iter_mut()
            .find(|shared| shared.agent == request.agent())
        {
            shared.users += 1;
            return Ok(shared.wrapper as *mut Queue);
        }
        let wrapper = wrap();
        // Wrapping counted as a user of its own, so one is given back. That only lowers ROCr's
        // count, and cannot fail.
        // SAFETY: the handle has just been made.
        let _ = unsafe { (hsa.queue_destroy)(own) };
        all.push(SharedQueue {
            agent: request.agent(),
            own: own as usize,
            wrapper: wrapper? as usize,
            users: 1,
        });
        wrapper
    }

    /// Takes one user off a wrapper. `None` for any other queue.
    pub fn release(&self, handle: *mut Queue) -> Option<Released> {
        let mut all = lock(&self.0);
        let shared = all
            .iter_mut()
            .find(|shared| shared.wrapper == handle as usize)?;
        shared.users -= 1;
        let released = Released {
            own: shared.own as *mut Queue,
            was_last: shared.users == 0,
        };
        all.retain(|shared| shared.users > 0);
        Some(released)
    }
}
