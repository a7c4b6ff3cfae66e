//! What the hooks for the newer kinds of queue share.

use rocm::hsa::{Functions, NORMAL_PRIORITY, Queue, Status};

use crate::process::state::{Lifecycle, Part, Role};
use crate::runtime::queue_request::QueueRequest;
use crate::runtime::rocr::Rocr;

pub struct Layer {
    pub rocr: &'static Rocr,
    /// The entries below the hooks.
    pub next: Functions,
}

impl Lifecycle for Layer {}

// SAFETY: no other type has this role.
unsafe impl Part for Layer {
    const ROLE: Role = Role::NewerQueues;
}

impl Layer {
    /// Makes a queue, gives it its priority and has `set_up` do the rest. If a step fails, the
    /// queue is destroyed and that step's error is the result.
    pub fn create(
        &self,
        request: QueueRequest,
        priority: u32,
        set_up: impl FnOnce(*mut Queue) -> Status,
    ) -> Result<*mut Queue, Status> {
        // SAFETY: that is the backend's entry.
        let handle = unsafe { request.through(self.next.queue_create) }?;
        // SAFETY: the queue is new, and no one else has seen it.
        unsafe {
            let prioritised = match priority {
                NORMAL_PRIORITY => Ok(()),
                _ => (self.next.queue_set_priority)(handle, priority).result(),
            };
            let ready = prioritised.and_then(|()| set_up(handle).result());
            ready
                .map(|()| handle)
                .inspect_err(|_| _ = (self.next.queue_destroy)(handle))
        }
    }
}
