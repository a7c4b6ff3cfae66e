//! Folded stacks, as flame graph tools read them: `program;thread;outermost;...;innermost WEIGHT`.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use anyhow::{Context, Result};
use shard::host::Activity;

use super::{CallTree, Host};
use crate::files::Kind;
use crate::row::Exporter;
use crate::staging::{Draft, Staging};

pub struct FoldedFiles {
    /// On the CPU, off it, and of other events if there are any.
    files: Vec<BufWriter<Draft>>,
}

impl FoldedFiles {
    pub fn new(staging: &Staging, has_events: bool) -> Result<Self> {
        let kinds = [Kind::OnCpu, Kind::OffCpu]
            .into_iter()
            .chain(has_events.then_some(Kind::CpuEvents));
        Ok(Self {
            files: kinds
                .map(|kind| staging.draft(kind).map(BufWriter::new))
                .collect::<Result<_>>()?,
        })
    }
}

/// The format has no way to quote its separators.
fn plain(name: &str) -> String {
    name.replace(';', ":").replace(char::is_control, " ")
}

impl Exporter for FoldedFiles {
    fn host(&mut self, host: &Host<'_>) -> Result<()> {
        let (mut tree, mut lines) = (CallTree::default(), BTreeMap::new());
        let nodes = tree.add(&host.stacks);
        for ((task, activity, stack), weight) in &host.weights {
            let thread = &host.threads[task];
            let key = (
                *activity,
                host.process_of(thread).program(),
                &*thread.name,
                nodes.get(stack).copied().unwrap_or(0),
            );
            let sum: &mut u64 = lines.entry(key).or_default();
            *sum = sum.saturating_add(*weight);
        }
        for ((activity, program, thread, node), weight) in lines {
            let (index, event) = match activity {
                Activity::Running => (0, None),
                Activity::Blocked | Activity::BlockedBriefly => (1, None),
                Activity::Event(index) => (2, Some(host.event_name(index))),
            };
            let names: Vec<String> = event
                .into_iter()
                .chain([program, thread])
                .chain(tree.path(node))
                .map(plain)
                .collect();
            if let Some(file) = self.files.get_mut(index) {
                writeln!(file, "{} {weight}", names.join(";"))
                    .with_context(|| file.get_ref().cannot_write())?;
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Vec<Draft>> {
        let close = |mut file: BufWriter<Draft>| {
            file.flush()
                .with_context(|| file.get_ref().cannot_write())?;
            Ok(file.into_parts().0)
        };
        self.files.into_iter().map(close).collect()
    }
}
