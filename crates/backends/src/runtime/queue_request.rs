//! A request for a queue, and hooks that take one.

use std::ffi::c_void;
use std::ptr::null_mut;

use rocm::hsa::{self, Agent, Queue, QueueCreate, Status};

/// The arguments of a call of `hsa_queue_create`.
#[derive(Clone, Copy)]
pub struct QueueRequest {
    agent: Agent,
    size: u32,
    kind: u32,
    on_error: *mut c_void,
    data: *mut c_void,
    scratch_bytes: u32,
    lds_bytes: u32,
}

impl QueueRequest {
    /// # Safety
    /// The arguments are ones that `hsa_queue_create` may be called with.
    pub unsafe fn new(
        agent: Agent,
        size: u32,
        kind: u32,
        on_error: *mut c_void,
        data: *mut c_void,
        scratch_bytes: u32,
        lds_bytes: u32,
    ) -> Self {
        Self {
            agent,
            size,
            kind,
            on_error,
            data,
            scratch_bytes,
            lds_bytes,
        }
    }

    pub fn agent(self) -> Agent {
        self.agent
    }

    pub fn is_cooperative(self) -> bool {
        self.kind == hsa::COOPERATIVE_QUEUE
    }

    /// Whether the tool library or the library of event sets wants the queue for its own commands.
    pub fn is_for_a_tool(self) -> bool {
        self.on_error.is_null() && self.data == hsa::TOOL_QUEUE
    }

    /// Makes the call.
    ///
    /// # Safety
    /// `create` is an entry of ROCr's tables that makes queues.
    pub unsafe fn through(self, create: QueueCreate) -> Result<*mut Queue, Status> {
        let mut handle = null_mut();
        // SAFETY: the promises of this function's caller and of `new`'s.
        let status = unsafe {
            create(
                self.agent,
                self.size,
                self.kind,
                self.on_error,
                self.data,
                self.scratch_bytes,
                self.lds_bytes,
                &mut handle,
            )
        };
        status.result().map(|()| handle)
    }
}

/// Defines the hook `$name` for an entry that makes queues, from a function that takes a
/// [`QueueRequest`].
macro_rules! queue_create_hook {
    ($name:ident, $create:expr) => {
        unsafe extern "C" fn $name(
            agent: rocm::hsa::Agent,
            size: u32,
            kind: u32,
            on_error: *mut std::ffi::c_void,
            data: *mut std::ffi::c_void,
            scratch_bytes: u32,
            lds_bytes: u32,
            queue: *mut *mut rocm::hsa::Queue,
        ) -> rocm::hsa::Status {
            // SAFETY: it is null, or the application's place for the result.
            let Some(queue) = (unsafe { queue.as_mut() }) else {
                return rocm::hsa::Status::INVALID_ARGUMENT;
            };
            // SAFETY: the application's arguments, as they are.
            let request = unsafe {
                QueueRequest::new(agent, size, kind, on_error, data, scratch_bytes, lds_bytes)
            };
            rocm::hsa::Status::of($create(request).map(|handle| *queue = handle))
        }
    };
}
pub(crate) use queue_create_hook;
