//! Writing the tracker's records. Each stack is written once, and each address is named once.

use std::sync::{Arc, mpsc};

use cpython::{NativeFrame, Place, Source, interleave};
use rustc_hash::FxHashMap;
use shard::cpu::{CpuRecord, LocationId, SampleCounts, StackId, TaskId, WAITING_FOR_A_CPU};
use stacks::{CodeLocation, Stack, Unwinder};

use crate::naming::{NamingRequest, Subject};
use crate::python::PythonStack;
use crate::sink::RecordSink;
use crate::thread_time::MarkerStacks;

/// With this many stacks known, all are forgotten and are written again when they next come. That
/// bounds the launcher's memory.
const MOST_KNOWN_STACKS: usize = 200_000;
const KERNEL: &str = "[kernel]";
const UNSAMPLED: &str = "[unsampled]";
const TRUNCATED: &str = "[truncated]";
const SIGNAL: &str = "[signal]";

#[derive(Clone, PartialEq, Eq, Hash)]
enum StackEntry {
    Python(Arc<Source>),
    Code(CodeLocation),
    Marker(&'static str),
}

pub struct ProfileWriter<S> {
    pub sink: S,
    naming: mpsc::Sender<NamingRequest>,
    hides_arguments: bool,
    locations: FxHashMap<StackEntry, LocationId>,
    /// A stack is its caller's stack and one more location.
    stacks: FxHashMap<(Option<StackId>, LocationId), StackId>,
    /// Locations and stacks are numbered in one sequence.
    last_id: u32,
    tally: SampleCounts,
}

impl<S: RecordSink> ProfileWriter<S> {
    pub fn new(sink: S, naming: mpsc::Sender<NamingRequest>, hides_arguments: bool) -> Self {
        Self {
            sink,
            naming,
            hides_arguments,
            locations: FxHashMap::default(),
            stacks: FxHashMap::default(),
            last_id: 0,
            tally: SampleCounts::default(),
        }
    }

    pub fn write_command(&mut self, task: TaskId, mut command: Vec<String>) {
        if self.hides_arguments {
            command = launch::without_arguments(&command);
        }
        self.sink.write(CpuRecord::Command(task, command));
    }

    pub fn count_lost(&mut self, events: u64) {
        self.tally.lost += events;
    }

    pub fn write_tally(&mut self) {
        self.sink.write(CpuRecord::SampleCounts(self.tally));
    }

    pub fn marker_stacks(&mut self, unwinder: &mut Unwinder) -> MarkerStacks {
        let mut stack_of = |marker| self.push(None, StackEntry::Marker(marker), unwinder);
        MarkerStacks {
            kernel: stack_of(KERNEL),
            unsampled: stack_of(UNSAMPLED),
            runnable: stack_of(WAITING_FOR_A_CPU),
        }
    }

    /// Writes whatever is new of a stack that was taken, and counts it in the tally.
    pub fn stack_id(
        &mut self,
        stack: &Stack,
        python: &PythonStack,
        is_in_kernel: bool,
        unwinder: &mut Unwinder,
    ) -> StackId {
        if self.stacks.len() > MOST_KNOWN_STACKS {
            self.stacks.clear();
            self.locations.clear();
        }
        // In the middle of `exec`, the registers are those of a program that has gone.
        let is_complete = stack.is_complete || (is_in_kernel && stack.frames.is_empty());
        self.tally += SampleCounts {
            stacks: 1,
            truncated: (!is_complete).into(),
            lost: 0,
        };
        let root = (!is_complete).then_some(StackEntry::Marker(TRUNCATED));
        let mut frames = Vec::new();
        let tops = stack.pointers.iter().skip(1).chain(stack.pointers.last());
        let native = tops.map(|top| NativeFrame {
            top: *top,
            is_interpreter: false,
        });
        interleave(native, &python.frames, |place| {
            frames.push(match place {
                Place::Native(index) => StackEntry::Code(stack.frames[index]),
                Place::Python(index) => StackEntry::Python(Arc::clone(&python.sources[index])),
            })
        });
        frames.reverse();
        let leaf = is_in_kernel.then_some(StackEntry::Marker(KERNEL));
        let mut id = None;
        for entry in root.into_iter().chain(frames).chain(leaf) {
            id = Some(self.push(id, entry, unwinder));
        }
        id.unwrap_or_else(|| self.push(None, StackEntry::Marker(UNSAMPLED), unwinder))
    }

    /// The stack that is `entry` on top of `caller`.
    fn push(
        &mut self,
        caller: Option<StackId>,
        entry: StackEntry,
        unwinder: &mut Unwinder,
    ) -> StackId {
        let location = *self.locations.entry(entry).or_insert_with_key(|entry| {
            self.last_id += 1;
            let id = LocationId(self.last_id);
            let subject = subject_of(entry.clone(), unwinder);
            // This fails only if the naming thread has panicked, for which there is a notice.
            let _ = self.naming.send(NamingRequest { id, subject });
            id
        });
        *self.stacks.entry((caller, location)).or_insert_with(|| {
            self.last_id += 1;
            let id = StackId(self.last_id);
            self.sink.write(CpuRecord::Stack {
                id,
                caller,
                location,
            });
            id
        })
    }
}

fn subject_of(entry: StackEntry, unwinder: &mut Unwinder) -> Subject {
    match entry {
        StackEntry::Python(source) => Subject::Python(source),
        StackEntry::Marker(name) => Subject::Marker(name),
        StackEntry::Code(CodeLocation::Signal) => Subject::Marker(SIGNAL),
        StackEntry::Code(CodeLocation::Jit { pid, address }) => Subject::Jit { pid, address },
        StackEntry::Code(CodeLocation::File { module, address }) => Subject::File {
            module,
            path: unwinder.module(module).path().to_owned(),
            file: unwinder.module(module).take_file(),
            address,
        },
    }
}
