//! The ways of making a queue that came after ROCm 7.2. ROCr would make plain queues for them,
//! which take no interceptor.
//!
//! These hooks sit just above a backend's, and make each queue through that backend's
//! `hsa_queue_create`.

mod counted;
mod described;
mod layer;

use rocm::hsa::ApiTable;

use crate::process::state::Part;
use crate::runtime::rocr::Rocr;
use layer::Layer;

/// # Safety
/// No other thread is calling through `table`, which has a backend's hooks.
pub unsafe fn hook(table: &mut ApiTable, rocr: &'static Rocr) {
    // `rocr` was read from these same tables, so this does not fail.
    let Ok(next) = table.functions() else { return };
    let has_counted_queues = next.counted_queue_acquire.is_some();
    Layer { rocr, next }.publish();
    // SAFETY: the caller's promise, and each hook does what the function that it replaces does.
    unsafe {
        table.install(&described::hooks());
        if has_counted_queues {
            table.install(&counted::hooks());
        }
    }
}
