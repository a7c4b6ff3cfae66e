//! Folded stacks, as flame graph tools read them: `program;thread;outermost;...;innermost WEIGHT`.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use anyhow::{Context, Result};
use recording::call_stacks::CallTree;
use recording::cpu::CpuProfile;
use recording::files::FileKind;
use shard::cpu::Activity;

use crate::drafts::{Draft, Drafts};

pub struct FoldedFiles {
    /// The stacks on the CPU, those off it, and those of other events if any were asked for.
    files: Vec<BufWriter<Draft>>,
}

impl FoldedFiles {
    pub fn new(drafts: &Drafts, has_events: bool) -> Result<Self> {
        let kinds = [FileKind::OnCpu, FileKind::OffCpu]
            .into_iter()
            .chain(has_events.then_some(FileKind::CpuEvents));
        Ok(Self {
            files: kinds
                .map(|kind| drafts.create(kind).map(BufWriter::new))
                .collect::<Result<_>>()?,
        })
    }

    pub fn write(&mut self, profile: &CpuProfile<'_>) -> Result<()> {
        let mut tree = CallTree::default();
        let mut lines = BTreeMap::new();
        let nodes = tree.add(&profile.stacks);
        for ((task, activity, stack), weight) in &profile.weights {
            let thread = &profile.threads[task];
            let key = (
                *activity,
                profile.process_of(thread).program(),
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
                Activity::Event(index) => (2, Some(profile.event_name(index))),
            };
            let names: Vec<String> = event
                .into_iter()
                .chain([program, thread])
                .chain(tree.path(node))
                .map(without_separators)
                .collect();
            if let Some(file) = self.files.get_mut(index) {
                writeln!(file, "{} {weight}", names.join(";"))
                    .with_context(|| file.get_ref().cannot_write())?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Draft>> {
        self.files.into_iter().map(close).collect()
    }
}

pub fn close(mut file: BufWriter<Draft>) -> Result<Draft> {
    file.flush()
        .with_context(|| file.get_ref().cannot_write())?;
    Ok(file.into_parts().0)
}

/// The format has no way to quote its separators.
pub fn without_separators(name: &str) -> String {
    name.replace(';', ":").replace(char::is_control, " ")
}
