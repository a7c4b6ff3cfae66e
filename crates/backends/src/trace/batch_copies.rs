//! Batches of copies, from ROCm 7.13 on.
//!
//! A batch has one signal, which holds one pair of times. So each operation is submitted as a batch
//! of its own, with a signal of ours. The entries of one operation share its times.

use rocm::hsa::{CopyOperation, Signal, Status, Transfer};
use shard::Domain;

use crate::context::calls;
use crate::process::state::Part;
use crate::record::notice_code::NoticeCode;
use crate::trace::copies;
use crate::trace::tracer::Tracer;

/// The hook for `hsa_amd_memory_async_batch_copy`.
///
/// # Safety
/// As for that function.
pub unsafe extern "C" fn copy_batch(
    first: *const CopyOperation,
    count: u32,
    waits: u32,
    waited: *const Signal,
) -> Status {
    let Some((tracer, submit)) =
        Tracer::current().and_then(|tracer| Some((tracer, tracer.next.copy_batch?)))
    else {
        return Status::ERROR;
    };
    let is_traced = tracer.rocr.if_live(|| calls::is_recording(Domain::Copy)) == Some(true);
    // SAFETY: the application's arguments go on as they are, or one operation at a time with a
    // signal of the same kind. An operation is read only after the one before it has shown the
    // known size.
    unsafe {
        if !is_traced || first.is_null() || count == 0 {
            return submit(first, count, waits, waited);
        }
        let understand = || {
            let understood = (0..count as usize).map(|index| (*first.add(index)).transfers());
            understood.collect::<Option<Vec<Vec<Transfer>>>>()
        };
        let Some(understood) = tracer.rocr.if_live(understand).flatten() else {
            let status = submit(first, count, waits, waited);
            if status == Status::SUCCESS {
                let text = "some copies are missing: a batch had an operation that is not \
                            understood; a newer rocprof-rs may know it";
                tracer.rocr.if_live(|| {
                    tracer
                        .rocr
                        .recorder
                        .state_loss(NoticeCode::BatchCopyUnknown, text)
                });
            }
            return status;
        };
        for (index, transfers) in understood.iter().enumerate() {
            let operation = first.add(index).read();
            let status = copies::traced(transfers, operation.completion, |_, completion| {
                let mut alone = operation;
                alone.completion = completion;
                submit(&alone, 1, waits, waited)
            });
            if status != Status::SUCCESS {
                return status;
            }
        }
    }
    Status::SUCCESS
}
