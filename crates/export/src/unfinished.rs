//! A process's dispatches that were not seen to end.

use shard::{QueueId, Queued};

use crate::kernels::Kernels;
use crate::{Member, abbreviate};

/// Kernels that a message names.
const NAMED: usize = 3;

#[derive(Default)]
pub struct Unfinished {
    pub count: u64,
    /// The first on each queue is the one that was running, or about to: its queue and kernel.
    first_on_queue: Vec<(QueueId, usize)>,
}

impl Unfinished {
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

    pub fn describe(&self, member: &Member, kernels: &Kernels, is_whole: bool) -> Option<String> {
        let mut names: Vec<String> = Vec::new();
        for name in self
            .first_on_queue
            .iter()
            .map(|(_, kernel)| abbreviate(&kernels.get(*kernel).name, 100))
        {
            if names.len() < NAMED && !names.contains(&name) {
                names.push(name);
            }
        }
        let what = if self.count == 1 {
            "dispatch"
        } else {
            "dispatches"
        };
        let in_flight = if is_whole {
            format!("; in flight: {}", names.join("; "))
        } else {
            String::new()
        };
        (self.count > 0).then(|| {
            format!(
                "{} has {} {what} with no recorded end{in_flight}",
                member.describe(),
                self.count
            )
        })
    }
}
