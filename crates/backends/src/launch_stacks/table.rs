//! The modules, locations and stacks that the shard has, which all threads share.

use gimli::UnwindContext;
use rustc_hash::FxHashMap;
use shard::cpu::{LocationId, StackId};
use shard::{CodePlace, LaunchStackRecord, Module, ModuleId, Record};

use super::objects::with_object_at;
use super::rules::Rule;
use crate::record::recorder::Recorder;

const JIT: &str = "[jit]";

/// What a walk needs of one return address.
#[derive(Clone, Copy)]
pub struct Code {
    /// `None` where there are no unwind tables.
    pub rule: Option<Rule>,
    /// `None` inside the tool library.
    pub location: Option<LocationId>,
}

pub struct Table {
    pub recorder: &'static Recorder,
    modules: FxHashMap<Module, ModuleId>,
    /// The module of each loaded object, by its bias, for as long as none has been unloaded.
    loaded: FxHashMap<u64, ModuleId>,
    unloadings: u64,
    locations: FxHashMap<CodePlace, LocationId>,
    /// A stack is its caller's stack and one more location.
    stacks: FxHashMap<(Option<StackId>, LocationId), StackId>,
    context: Box<UnwindContext<usize>>,
}

impl Table {
    pub fn new(recorder: &'static Recorder) -> Self {
        Self {
            recorder,
            modules: FxHashMap::default(),
            loaded: FxHashMap::default(),
            unloadings: 0,
            locations: FxHashMap::default(),
            stacks: FxHashMap::default(),
            context: Box::default(),
        }
    }

    /// `unloadings` counts the calls that may have unloaded a library.
    pub fn code_at(&mut self, address: u64, unloadings: u64) -> Code {
        if std::mem::replace(&mut self.unloadings, unloadings) != unloadings {
            self.loaded.clear();
        }
        let found = with_object_at(address, |object| {
            let rest = |start| object.rest_of_segment(start);
            let index = object.unwind_index();
            let rule = index.and_then(|index| Rule::at(address, index, rest, &mut self.context));
            let is_ours = rest(Self::code_at as *const () as u64).is_some();
            let new =
                (!is_ours && !self.loaded.contains_key(&object.bias)).then(|| object.module());
            (rule, (!is_ours).then_some(object.bias), new)
        });
        let Some((rule, bias, new)) = found else {
            let location = Some(self.location(CodePlace::Marker(JIT.to_owned())));
            return Code {
                rule: None,
                location,
            };
        };
        if let Some((bias, module)) = bias.zip(new) {
            let id = self.module(module);
            self.loaded.insert(bias, id);
        }
        let place =
            bias.map(|bias| CodePlace::Native(self.loaded[&bias], address.wrapping_sub(bias)));
        Code {
            rule,
            location: place.map(|place| self.location(place)),
        }
    }

    fn module(&mut self, module: Module) -> ModuleId {
        let id = ModuleId(self.modules.len() as u32);
        *self.modules.entry(module).or_insert_with_key(|module| {
            write(self.recorder, LaunchStackRecord::Module(id, module.clone()));
            id
        })
    }

    pub fn location(&mut self, place: CodePlace) -> LocationId {
        let id = LocationId(self.locations.len() as u32);
        *self.locations.entry(place).or_insert_with_key(|place| {
            write(
                self.recorder,
                LaunchStackRecord::Location(id, place.clone()),
            );
            id
        })
    }

    /// `locations` has the innermost first. Ids begin at 1.
    pub fn stack(&mut self, locations: &[LocationId]) -> Option<StackId> {
        locations.iter().rfold(None, |caller, &location| {
            let id = StackId(self.stacks.len() as u32 + 1);
            Some(*self.stacks.entry((caller, location)).or_insert_with(|| {
                write(
                    self.recorder,
                    LaunchStackRecord::Stack {
                        id,
                        caller,
                        location,
                    },
                );
                id
            }))
        })
    }
}

fn write(recorder: &Recorder, record: LaunchStackRecord) {
    recorder.define(&Record::LaunchStack(record));
}
