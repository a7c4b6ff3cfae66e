//! Call stacks as Perfetto's own, each written once.

use recording::call_stacks::{Frame, Stacks};
use rustc_hash::FxHashMap;
use shard::cpu::StackId;

use super::proto::{self, Interned, Name};
use super::writer::Writer;

/// A function, a mapping and an address, then a source and a line.
type FrameKey = ([u64; 3], Option<(u64, u32)>);

/// The ids of what has been written of one set of [`Stacks`].
#[derive(Default)]
pub struct InternedStacks {
    functions: FxHashMap<String, u64>,
    sources: FxHashMap<String, u64>,
    mappings: FxHashMap<String, u64>,
    frames: FxHashMap<FrameKey, u64>,
    callstacks: FxHashMap<StackId, u64>,
}

fn id_of(known: &mut FxHashMap<String, u64>, text: &str, write: impl FnOnce() -> u64) -> u64 {
    let id = known.get(text).copied();
    id.unwrap_or_else(|| *known.entry(text.to_owned()).or_insert(write()))
}

impl InternedStacks {
    fn frame(&mut self, writer: &mut Writer, frame: Frame<'_>) -> u64 {
        let mut text = |known, text: &str, list: fn(&mut Interned) -> &mut Vec<Name>| {
            id_of(known, text, || writer.intern(text, list))
        };
        let function = text(&mut self.functions, frame.function, |all| {
            &mut all.functions
        });
        let source = frame
            .source
            .map(|(file, _)| text(&mut self.sources, file, |all| &mut all.source_paths));
        let module = frame.module.unwrap_or_default().trim_start_matches('/');
        let mapping = id_of(&mut self.mappings, module, || {
            let path = writer.intern(module, |all| &mut all.mapping_paths);
            writer.share(|all, id| all.mappings.push(proto::Mapping { id, path }))
        });
        let line = frame.source.map(|(_, line)| line);
        let key = ([function, mapping, frame.address], source.zip(line));
        *self.frames.entry(key).or_insert_with(|| {
            let address = Some(frame.address);
            writer.share(|all, id| {
                all.frames.push(proto::Frame {
                    id,
                    function,
                    mapping,
                    address,
                    source,
                    line,
                })
            })
        })
    }

    pub fn callstack(&mut self, writer: &mut Writer, stacks: &Stacks, stack: StackId) -> u64 {
        self.callstacks.get(&stack).copied().unwrap_or_else(|| {
            let outermost_first = stacks.frames(stack).into_iter().rev();
            let frames = outermost_first
                .map(|frame| self.frame(writer, frame))
                .collect();
            let id = writer.share(|all, id| all.callstacks.push(proto::Callstack { id, frames }));
            *self.callstacks.entry(stack).or_insert(id)
        })
    }
}
