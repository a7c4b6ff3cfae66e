//! Making and destroying queues on the application's behalf, and noticing packets on any that we
//! did not make.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rocm::hsa::{Agent, Queue, StagingBuffer, Status};
use shard::QueueId;

use crate::context::origins::Origins;
use crate::process::threads::mark_runtime_thread;
use crate::record::notice_code::NoticeCode;
use crate::runtime::gpu::Gpu;
use crate::runtime::queue_request::QueueRequest;
use crate::runtime::rocr::Rocr;

impl Rocr {
    /// Notes a queue that needs no notice: its kernels are recorded, or it runs none, or their loss
    /// has been stated.
    ///
    /// # Safety
    /// The queue is live.
    pub unsafe fn know_queue(&self, handle: *const Queue, agent: Option<Agent>) {
        // SAFETY: the caller's promise.
        let id = unsafe { (*handle).id };
        let node = agent.and_then(|agent| self.gpu(agent)).map(Gpu::node_id);
        self.known_queues.add(handle, id, node);
    }

    /// Gives a known queue the number that its dispatches are recorded under.
    pub fn number_queue(&self, handle: *const Queue) -> QueueId {
        let number = self.recorder.next_queue();
        self.known_queues.set_number(handle, number);
        number
    }

    /// Starts noting the origins of a new queue's packets.
    pub fn follow_origins(&self, queue: &Queue) -> Arc<Origins> {
        // HIP may have been loaded after something else started ROCr.
        self.hip.follow(self.recorder, false);
        // SAFETY: the function ignores its argument.
        let status = unsafe { (self.hsa.async_function)(mark_runtime_thread, null_mut()) };
        if let Err(status) = status.result() {
            let text = format!("ROCr would not run a function on its event thread ({status})");
            self.recorder
                .explain(NoticeCode::RuntimeRefusedRequest, text);
        }
        self.origins.add(queue)
    }

    /// Makes a queue that we do not intercept, through the entry below ours.
    pub fn create_plain_queue(&self, request: QueueRequest) -> Result<*mut Queue, Status> {
        // SAFETY: that is the entry which was in ROCr's table.
        let handle = unsafe { request.through(self.hsa.queue_create) }?;
        // SAFETY: the queue is new.
        self.if_live(|| unsafe { self.know_queue(handle, Some(request.agent())) });
        Ok(handle)
    }

    /// Makes a plain queue in place of an intercept queue that ROCr refused, and states the loss.
    pub fn create_unrecorded_queue(
        &self,
        request: QueueRequest,
        refusal: Status,
    ) -> Result<*mut Queue, Status> {
        let handle = self.create_plain_queue(request)?;
        let text =
            format!("the kernels of a queue are not recorded: ROCr would not wrap it ({refusal})");
        self.recorder.state_loss(NoticeCode::QueueNotRecorded, text);
        Ok(handle)
    }

    /// Makes an intercept queue that can take a batch of any size.
    pub fn create_intercept_queue(&self, request: QueueRequest) -> Result<*mut Queue, Status> {
        // SAFETY: that is the entry which was in ROCr's table.
        let handle = unsafe { request.through(self.hsa.intercept_create) }?;
        // SAFETY: the queue is a new intercept queue.
        self.if_live(|| unsafe {
            self.know_queue(handle, Some(request.agent()));
            self.enlarge_staging_buffer(handle);
        });
        Ok(handle)
    }

    /// # Safety
    /// The queue is a new intercept queue, whose doorbell has not been rung.
    unsafe fn enlarge_staging_buffer(&self, handle: *mut Queue) {
        if !self.release.may_have_small_staging_buffer {
            return;
        }
        // SAFETY: the caller's promise, and the release has been checked.
        match unsafe { StagingBuffer::enlarge(&*handle) } {
            Ok(None) => {}
            Ok(Some(buffer)) => self.known_queues.keep_staging_buffer(handle, buffer),
            Err(cause) => {
                let text = format!(
                    "this ROCr may crash if more than 256 packets are sent at once while it is \
                     profiled, and it cannot be guarded against that: {cause}"
                );
                self.recorder.warn(NoticeCode::StagingBufferUnguarded, text);
            }
        }
    }

    /// Destroys a queue of either kind, through the entry below ours.
    ///
    /// # Safety
    /// As for `hsa_queue_destroy`.
    pub unsafe fn destroy_queue(&self, handle: *mut Queue) -> Status {
        let staging = self.if_live(|| self.known_queues.mark_destroyed(handle));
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
        if self.has_met_unknown_queue.load(Relaxed) || !self.policy.needs_queues {
            return;
        }
        // SAFETY: the caller's promise.
        let id = unsafe { (*handle).id };
        if !self.known_queues.has_id(id) && !self.has_met_unknown_queue.swap(true, Relaxed) {
            let text = format!(
                "kernels are missing: the application sent packets to a queue that rocprof-rs \
                 does not follow, because ROCr made it in a way that is not known here; {}",
                self.policy.advice_if_not_followed
            );
            self.recorder.state_loss(NoticeCode::QueueUnknown, text);
        }
    }
}
