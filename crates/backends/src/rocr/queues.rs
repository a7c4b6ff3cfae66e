//! Making queues on the application's behalf.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;

use rocm::hsa::{self, Agent, Queue, Status};

use shard::NoticeKind;

use super::Rocr;
use crate::lock;

pub type Create = unsafe extern "C" fn(
    Agent,
    u32,
    u32,
    *mut c_void,
    *mut c_void,
    u32,
    u32,
    *mut *mut Queue,
) -> Status;

/// The arguments of a call of `hsa_queue_create`.
#[derive(Clone, Copy)]
pub struct Request {
    pub agent: Agent,
    pub size: u32,
    pub kind: u32,
    pub on_error: *mut c_void,
    pub data: *mut c_void,
    pub scratch_bytes: u32,
    pub lds_bytes: u32,
}

impl Request {
    /// Makes that call through the given function.
    pub fn through(self, create: Create) -> Result<*mut Queue, Status> {
        let mut handle = null_mut();
        let Self {
            agent,
            size,
            kind,
            on_error,
            data,
            scratch_bytes,
            lds_bytes,
        } = self;
        // SAFETY: they are the application's arguments, as they are.
        unsafe {
            create(
                agent,
                size,
                kind,
                on_error,
                data,
                scratch_bytes,
                lds_bytes,
                &mut handle,
            )
        }
        .result()
        .map(|()| handle)
    }

    /// Whether the other of our two libraries wants the queue for its own commands.
    pub fn is_for_a_tool(self) -> bool {
        self.on_error.is_null() && self.data == hsa::TOOL_QUEUE
    }

    /// Makes a plain queue in place of an intercept queue that ROCr refused, and states the loss.
    pub fn unrecorded(self, rocr: &Rocr, refusal: Status) -> Result<*mut Queue, Status> {
        let handle = rocr.create_plain_queue(self)?;
        let text =
            format!("the kernels of a queue are not recorded: ROCr would not wrap it ({refusal})");
        rocr.recorder.notice(NoticeKind::Loss, text);
        Ok(handle)
    }
}

/// Defines a replacement for `hsa_queue_create` from a function that takes a [`Request`].
macro_rules! creating {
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
            let request = Request {
                agent,
                size,
                kind,
                on_error,
                data,
                scratch_bytes,
                lds_bytes,
            };
            $create(request)
                .map(|handle| *queue = handle)
                .err()
                .unwrap_or(rocm::hsa::Status::SUCCESS)
        }
    };
}
pub(crate) use creating;

struct Shared {
    agent: Agent,
    own: usize,
    wrapper: usize,
    users: u32,
}

/// ROCr has one cooperative queue per GPU, and counts its users.
///
/// Destroying a wrapper would free that queue behind ROCr's back, and leaving a user counted crashes
/// ROCr at exit. So all users share one wrapper, they are given back through ROCr's own handle, and
/// the wrapper is abandoned.
#[derive(Default)]
pub struct Cooperative(Mutex<Vec<Shared>>);

/// What destroying a cooperative queue's wrapper comes to.
pub struct Released {
    /// The handle to destroy in its place.
    pub own: *mut Queue,
    pub was_last: bool,
}

impl Cooperative {
    /// Makes a queue through `wrap`, unless it is a cooperative one that is wrapped already.
    pub fn create(
        &self,
        rocr: &Rocr,
        request: Request,
        wrap: impl FnOnce() -> Result<*mut Queue, Status>,
    ) -> Result<*mut Queue, Status> {
        if request.kind != hsa::COOPERATIVE_QUEUE {
            return wrap();
        }
        let mut all = lock(&self.0);
        let own = request.through(rocr.hsa.queue_create)?;
        if let Some(shared) = all.iter_mut().find(|shared| shared.agent == request.agent) {
            shared.users += 1;
            return Ok(shared.wrapper as *mut Queue);
        }
        let wrapper = wrap();
        // SAFETY: wrapping counted as a user of its own, so one is given back.
        let _ = unsafe { (rocr.hsa.queue_destroy)(own) };
        all.push(Shared {
            agent: request.agent,
            own: own as usize,
            wrapper: wrapper? as usize,
            users: 1,
        });
        wrapper
    }

    /// `None` for any other queue.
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
