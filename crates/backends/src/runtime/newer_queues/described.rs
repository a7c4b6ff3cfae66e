//! `hsa_amd_queue_create`, which makes a queue for each of some descriptors.

use rocm::hsa::{Agent, Hooks, Queue, QueueDescriptor, Status};
use shard::Domain;

use crate::process::state::Part;
use crate::record::notice_code::NoticeCode;
use crate::runtime::newer_queues::layer::Layer;
use crate::runtime::queue_request::QueueRequest;
use crate::runtime::rocr::Rocr;

pub fn hooks() -> Hooks {
    Hooks {
        described_queues_create: Some(create_all),
        ..Hooks::default()
    }
}

unsafe extern "C" fn create_all(agent: Agent, first: *mut QueueDescriptor, count: u32) -> Status {
    let Some(layer) = Layer::current() else {
        return Status::ERROR;
    };
    let Some(original) = layer.next.described_queues_create else {
        return Status::ERROR;
    };
    // SAFETY: the application's arguments go on as they are, or one descriptor at a time once the
    // first is seen to be of the known size.
    unsafe {
        let is_ours = count > 0
            && first
                .as_ref()
                .is_some_and(QueueDescriptor::is_of_known_version)
            && layer
                .rocr
                .if_live(|| layer.rocr.gpu(agent))
                .flatten()
                .is_some();
        if !is_ours {
            return original(agent, first, count);
        }
        // After a failure the other descriptors still count, and the first error is the result.
        let mut first_error = Ok(());
        for descriptor in std::slice::from_raw_parts_mut(first, count as usize) {
            let status = if descriptor.is_for_plain_compute_queue() {
                create_compute_queue(layer, agent, descriptor)
            } else {
                let status = original(agent, descriptor, 1);
                if status == Status::SUCCESS && descriptor.is_for_another_engine() {
                    layer
                        .rocr
                        .if_live(|| note_copy_queue(layer.rocr, descriptor.queue));
                }
                status
            };
            first_error = first_error.and(status.result());
        }
        Status::of(first_error)
    }
}

/// A DMA queue runs no kernels, but the application sends copies to it without calling ROCr.
///
/// # Safety
/// The queue is live.
unsafe fn note_copy_queue(rocr: &Rocr, queue: *const Queue) {
    // SAFETY: the caller's promise.
    unsafe { rocr.know_queue(queue, None) };
    if rocr.policy.traces(Domain::Copy) {
        let text = "copies may be missing: the application made a DMA queue of its own, and what \
                    it sends there cannot be traced";
        rocr.recorder
            .state_loss(NoticeCode::CopyQueueNotTraced, text);
    }
}

/// # Safety
/// The agent and the descriptor are those of a call of `hsa_amd_queue_create`.
unsafe fn create_compute_queue(
    layer: &Layer,
    agent: Agent,
    descriptor: &mut QueueDescriptor,
) -> Status {
    // SAFETY: the caller's promise.
    let request = unsafe {
        QueueRequest::new(
            agent,
            descriptor.ring_packets(),
            descriptor.kind,
            descriptor.on_error,
            descriptor.data,
            descriptor.scratch_bytes,
            u32::MAX,
        )
    };
    let created = layer.create(request, descriptor.priority, |queue| {
        match descriptor.cu_mask_bits {
            0 => Status::SUCCESS,
            // SAFETY: the queue is new, and the caller has promised the rest.
            bits => unsafe { (layer.next.queue_set_cu_mask)(queue, bits, descriptor.cu_mask) },
        }
    });
    descriptor.queue = std::ptr::null_mut();
    Status::of(created.map(|queue| descriptor.answer(queue)))
}
