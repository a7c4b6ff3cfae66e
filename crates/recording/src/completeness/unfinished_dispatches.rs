//! A process's dispatches that were not seen to end, or of which only the end was recorded.

use codeobj::abbreviate;
use shard::{Dispatches, QueueId, Queued};

use crate::kernels::KernelTable;
use crate::notices::{NoticeCode, Notices};
use crate::shards::ProcessShard;

/// The most kernels that the message names, and the most characters of each.
const NAMED: usize = 3;
const LONGEST_NAME: usize = 100;

#[derive(Default)]
pub struct UnfinishedDispatches {
    pub count: u64,
    /// The kernel of each queue's first such dispatch, which was running or about to.
    first_on_queue: Vec<(QueueId, usize)>,
}

impl UnfinishedDispatches {
    /// `kernel` is an index into the table of kernels.
    pub fn add(&mut self, queued: &Queued, kernel: usize) {
        self.count += 1;
        if !self
            .first_on_queue
            .iter()
            .any(|(queue, _)| *queue == queued.queue)
        {
            self.first_on_queue.push((queued.queue, kernel));
        }
    }

    /// `dispatches` have all been read.
    pub fn add_notices(
        &self,
        shard: &ProcessShard,
        dispatches: &Dispatches,
        kernels: &KernelTable,
        notices: &mut Notices,
    ) {
        let who = shard.describe();
        // The lanes of a running process are cut at slightly different moments.
        if let (count @ 1.., false) = (dispatches.unmatched(), shard.is_running) {
            let text = format!("{count} dispatches of {who} lack the record of their launch");
            notices.loss(NoticeCode::DispatchRecordsMissing, text);
        }
        if self.count == 0 {
            return;
        }
        let noun = if self.count == 1 {
            "dispatch"
        } else {
            "dispatches"
        };
        let mut text = format!("{who} has {} {noun} with no recorded end", self.count);
        // After a loss of records, a dispatch without an end may well have ended.
        let status = shard.status;
        if status.lost_records + status.missing_bytes + dispatches.unread().damaged_bytes == 0 {
            text += &format!("; in flight: {}", self.names(kernels).join("; "));
        }
        notices.loss(NoticeCode::DispatchesUnfinished, text);
    }

    fn names(&self, kernels: &KernelTable) -> Vec<String> {
        let mut names = Vec::new();
        for (_, kernel) in &self.first_on_queue {
            let name = abbreviate(&kernels.get(*kernel).name, LONGEST_NAME);
            if names.len() < NAMED && !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }
}
