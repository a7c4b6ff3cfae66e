//! The stream that every output is made from.

use anyhow::Result;
use shard::{Agent, Ended, Process, Queued};

use crate::Kernel;
use crate::metrics::Measured;
use crate::staging::Draft;

/// A dispatch that ended, with ids that are unique in the whole recording.
pub struct Row<'a> {
    pub process: Option<&'a Process>,
    /// The GPU, and its name in files.
    pub agent: Option<&'a (&'a Agent, String)>,
    pub kernel: &'a Kernel,
    pub dispatch_id: u64,
    pub queue_id: u64,
    pub queued: &'a Queued,
    pub ended: &'a Ended<'a>,
    /// Sorted by name.
    pub counters: &'a [Measured<'a>],
}

impl Row<'_> {
    /// Without an API trace, each dispatch is its own correlation.
    pub fn correlation_id(&self) -> u64 {
        self.dispatch_id
    }

    pub fn dynamic_lds_bytes(&self) -> Option<u32> {
        Some(self.queued.lds_bytes.saturating_sub(self.kernel.static_lds_bytes?))
    }
}

/// One output. It sees each row once, in the order of the merged files.
pub trait Exporter {
    fn row(&mut self, row: &Row<'_>) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<Vec<Draft>>;
}
