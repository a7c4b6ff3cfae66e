//! One process's launch stacks, with their names.

use rustc_hash::FxHashMap;
use shard::cpu::{self, Location, TextId};
use shard::{CodePlace, LaunchStackRecord, Module, ModuleId, PYTHON_MODULE};
use stacks::FileSymbols;

use super::names::{FrameNames, NamedFrame, path_of};
use super::stacks::{PYTHON_PACKAGE, Stacks};

const INTERPRETER_LOOP: &str = "_PyEval_EvalFrameDefault";

#[derive(Default)]
struct Texts(FxHashMap<String, TextId>);

impl Texts {
    fn id(&mut self, text: &str) -> TextId {
        let next = TextId(self.0.len() as u32);
        let known = self.0.get(text).copied();
        known.unwrap_or_else(|| *self.0.entry(text.to_owned()).or_insert(next))
    }

    fn location(&mut self, module: Option<&str>, address: u64, frames: &[NamedFrame]) -> Location {
        let frames = frames.iter().map(|(function, source)| cpu::Frame {
            function: self.id(function),
            source: source.as_ref().map(|(file, line)| (self.id(file), *line)),
        });
        Location {
            frames: frames.collect(),
            module: module.map(|module| self.id(module)),
            address,
        }
    }
}

impl Stacks {
    pub(crate) fn of_launches(records: &[LaunchStackRecord], names: &FrameNames) -> Self {
        let mut stacks = Self::default();
        let mut texts = Texts::default();
        let mut modules: FxHashMap<ModuleId, (&Module, _)> = FxHashMap::default();
        for record in records {
            let (id, place) = match record {
                LaunchStackRecord::Location(id, place) => (*id, place),
                LaunchStackRecord::Module(id, module) => {
                    modules.insert(*id, (module, names.in_module(module)));
                    continue;
                }
                LaunchStackRecord::Stack {
                    id,
                    caller,
                    location,
                } => {
                    stacks.links.insert(*id, (*caller, *location));
                    continue;
                }
            };
            let location = match place {
                CodePlace::Marker(name) => texts.location(None, 0, &[(name.clone(), None)]),
                CodePlace::Python {
                    function,
                    file,
                    line,
                } => {
                    let module = if names.is_installed(file) {
                        PYTHON_PACKAGE
                    } else {
                        PYTHON_MODULE
                    };
                    let frame = (function.clone(), Some((file.clone(), line.unwrap_or(0))));
                    texts.location(Some(module), 0, &[frame])
                }
                CodePlace::Native(module, address) => {
                    let Some((module, known)) = modules.get(module) else {
                        continue;
                    };
                    let path = path_of(module);
                    let unnamed = || FileSymbols::none(path).frames_at(0).remove(0).function;
                    let frames = known.and_then(|known| known.get(address)).cloned();
                    let frames = frames.unwrap_or_else(|| vec![(unnamed(), None)]);
                    texts.location(Some(&path.to_string_lossy()), *address, &frames)
                }
            };
            stacks.locations.insert(id, location);
        }
        stacks.texts = texts.0.into_iter().map(|(text, id)| (id, text)).collect();
        stacks
    }

    /// Whether an interpreter ran, and none of its frames was recorded.
    pub(crate) fn lacks_python_frames(&self) -> bool {
        let has = |wanted: &str| self.texts.values().any(|text| text == wanted);
        has(INTERPRETER_LOOP) && !has(PYTHON_MODULE) && !has(PYTHON_PACKAGE)
    }
}
