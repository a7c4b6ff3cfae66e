//! The ways of making a queue that came after ROCm 7.2. ROCr would make plain queues for them, which take no interceptor.
//!
//! These hooks sit just above a backend's, and make each queue through that backend's `hsa_queue_create`.

mod counted;
mod described;

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use rocm::hsa::{ApiTable, Functions, NORMAL_PRIORITY, Queue, Status};

use super::Rocr;
use super::queues::Request;
pub use counted::CountedQueues;

/// What the hooks share. It is never freed.
struct Layer {
    rocr: &'static Rocr,
    /// The entries below the hooks.
    next: Functions,
}

static LAYER: AtomicPtr<Layer> = AtomicPtr::new(null_mut());

/// # Safety
/// No other thread is calling through `table`, which has a backend's hooks.
pub unsafe fn hook(table: &mut ApiTable, rocr: &'static Rocr) {
    let Ok(next) = table.functions() else { return };
    let has_counted_queues = next.counted_queue_acquire.is_some();
    LAYER.store(Box::leak(Box::new(Layer { rocr, next })), Ordering::Release);
    // SAFETY: the caller's promise, and each hook does what the function that it replaces does.
    unsafe {
        table.install(&described::hooks());
        if has_counted_queues {
            table.install(&counted::hooks());
        }
    }
}

impl Layer {
    fn current() -> Option<&'static Self> {
        // SAFETY: they are never freed.
        unsafe { LAYER.load(Ordering::Acquire).as_ref() }
    }

    /// Makes a queue, gives it its priority and has `set_up` do the rest. If a step fails, the queue is destroyed.
    fn create(
        &self,
        request: Request,
        priority: u32,
        set_up: impl FnOnce(*mut Queue) -> Status,
    ) -> Result<*mut Queue, Status> {
        let handle = request.through(self.next.queue_create)?;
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
