//! `NAME_gpu.folded`: `program;outermost;...;innermost;kernel NANOSECONDS`.

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use recording::files::FileKind;
use recording::{NameKey, ProcessContext};
use rustc_hash::FxHashMap;
use shard::cpu::StackId;

use super::folded::{close, without_separators};
use crate::drafts::{Draft, Drafts};

const NO_STACK: &str = "[no stack]";

pub struct GpuFoldedFile {
    file: BufWriter<Draft>,
    /// The name and the time of each kind of work, in the present process.
    totals: FxHashMap<(Option<StackId>, Option<NameKey>), (String, u64)>,
}

impl GpuFoldedFile {
    pub fn new(drafts: &Drafts) -> Result<Self> {
        Ok(Self {
            file: BufWriter::new(drafts.create(FileKind::GpuStacks)?),
            totals: FxHashMap::default(),
        })
    }

    /// Adds a kernel or a copy.
    pub fn add(
        &mut self,
        stack: Option<StackId>,
        key: Option<NameKey>,
        name: &str,
        nanoseconds: u64,
    ) {
        let (_, total) = self
            .totals
            .entry((stack, key))
            .or_insert_with(|| (name.to_owned(), 0));
        *total = total.saturating_add(nanoseconds);
    }

    pub fn end_process(&mut self, process: &ProcessContext<'_>) -> Result<()> {
        let program = process
            .record
            .and_then(|it| Path::new(&it.program).file_name());
        let program = program.unwrap_or_default().to_string_lossy();
        let mut lines = Vec::from_iter(
            self.totals
                .drain()
                .map(|((stack, _), total)| (stack, total)),
        );
        lines.sort();
        for (stack, (name, nanoseconds)) in lines {
            let frames = stack.map(|stack| process.launch_stacks.frames(stack));
            let frames = frames.map_or(vec![NO_STACK.to_owned()], |frames| {
                frames
                    .iter()
                    .rev()
                    .map(|frame| frame.with_line(frame.function))
                    .collect()
            });
            let names = [&*program]
                .into_iter()
                .chain(frames.iter().map(String::as_str))
                .chain([&*name]);
            let names = Vec::from_iter(names.map(without_separators));
            writeln!(self.file, "{} {nanoseconds}", names.join(";"))
                .with_context(|| self.file.get_ref().cannot_write())?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Draft> {
        close(self.file)
    }
}
