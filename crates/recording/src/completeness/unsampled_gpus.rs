//! The GPUs that `--pmc-interval` was to sample, and that have no samples in this recording.

use std::collections::BTreeSet;

use launch::Target;
use shard::NodeId;

use crate::notices::{NoticeCode, Notices};
use crate::shards::{OpenShard, ProcessShard, Recording};

/// Each GPU is the name of its host and its node.
#[derive(Default)]
pub struct UnsampledGpus {
    /// The GPUs that ran kernels of processes which were to sample them.
    wanted: BTreeSet<(String, NodeId)>,
    sampled: BTreeSet<(String, NodeId)>,
}

impl UnsampledGpus {
    /// Adds a process that was asked for these `targets`, and has samples of these GPUs.
    pub fn add(&mut self, open: &OpenShard, targets: &[Target], sampled: BTreeSet<NodeId>) {
        let is_wanted = |node: &NodeId| {
            let agent = open.agent(*node);
            let target = agent.and_then(|gpu| Target::find(targets, &gpu.name, gpu.type_index));
            target.is_some_and(|target| !target.groups.is_empty())
        };
        let on_host = |node: NodeId| (open.shard.hostname().to_owned(), node);
        let used = open.definitions.kernels.iter().map(|kernel| kernel.node);
        self.wanted.extend(used.filter(is_wanted).map(on_host));
        self.sampled.extend(sampled.into_iter().map(on_host));
    }

    pub fn add_notices(&self, recording: &Recording, notices: &mut Notices) {
        let unsampled = Vec::from_iter(self.wanted.difference(&self.sampled));
        // A process that said why it has no samples knows better.
        if let Some((host, _)) = unsampled.first().filter(|_| !recording.has_stated_loss) {
            let text = format!(
                "{} of {} GPUs have no samples here, such as one of {host}. Only one process \
                 samples a GPU, and that may be another job's or have other files",
                unsampled.len(),
                self.wanted.len()
            );
            notices.warning(NoticeCode::GpusNotSampled, text);
        }
        let first_pass = recording.passes().first().copied();
        let samples_later = |shard: &ProcessShard| {
            shard.request.gpu_sampling.is_some() && Some(shard.pass()) > first_pass
        };
        if recording.processes.iter().any(samples_later) {
            let text = "the counter samples of later passes are only under their own folders";
            notices.warning(NoticeCode::SamplesInPassFolders, text);
        }
    }
}
