//! The Python frames of sampled threads, read from outside without stopping them.
//!
//! A blocked thread's frames stand still. A running thread's have moved on by the time that its
//! sample is seen, so it gets only those that were the same in a reading before it and in one after.

use std::collections::VecDeque;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use cpython::{Frame, Interpreter, Memory, Source};
use rustc_hash::FxHashMap;
use shard::{Notice, NoticeKind, clock};
use stacks::{CodeLocation, Mapping, Registers, Stack, Unwinder};

use crate::blocked::{self, ProcessMemory};
use crate::notices::NoticeCode;

/// Two readings that are more nanoseconds apart than this say nothing of the time between.
const LONGEST_BRACKET: u64 = 250_000_000;
const KEPT_READINGS: usize = 32;
const MOST_SOURCES: usize = 100_000;
/// Threads have Linux's id for them from this version on.
const OLDEST: [u8; 2] = [3, 11];

/// Both lists have the innermost first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PythonStack {
    pub frames: Vec<Frame>,
    pub sources: Vec<Arc<Source>>,
}

impl PythonStack {
    /// The outer frames that both have. The innermost of those may have lost its line.
    fn shared_with(&self, other: &Self) -> Self {
        let mut shared = Self::default();
        let [own, others] = [self, other].map(|it| it.frames.iter().zip(&it.sources).rev());
        for ((frame, source), (later, later_source)) in own.zip(others) {
            if (frame.address, frame.code) != (later.address, later.code) {
                break;
            }
            shared.frames.push(*frame);
            shared.sources.push(match source == later_source {
                true => Arc::clone(source),
                false => Arc::new(Source {
                    line: None,
                    ..Source::clone(source)
                }),
            });
            if frame.offset != later.offset {
                break;
            }
        }
        shared.frames.reverse();
        shared.sources.reverse();
        shared
    }
}

#[derive(Clone, Default)]
struct Process {
    /// The code of files that are named as Python's, and have not been looked into.
    candidates: Vec<Mapping>,
    interpreter: Option<Interpreter>,
}

#[derive(Default)]
pub struct Pythons {
    processes: FxHashMap<u32, Process>,
    /// Each thread's latest readings, with their times.
    readings: FxHashMap<u32, VecDeque<(u64, PythonStack)>>,
    /// By fingerprint.
    sources: FxHashMap<u64, Option<Arc<Source>>>,
    has_met_unknown: bool,
}

fn is_named_as_python(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.strip_prefix(b"lib")
        .unwrap_or(name)
        .starts_with(b"python")
}

impl Pythons {
    pub fn note_mapping(&mut self, pid: u32, mapping: &Mapping) {
        if is_named_as_python(&mapping.path) {
            let process = self.processes.entry(pid).or_default();
            process.candidates.push(mapping.clone());
        }
    }

    pub fn inherit(&mut self, pid: u32, parent: u32) {
        let inherited = self
            .processes
            .get(&parent)
            .filter(|_| pid != parent)
            .cloned();
        self.processes
            .extend(inherited.map(|process| (pid, process)));
    }

    pub fn forget_process(&mut self, pid: u32) {
        self.processes.remove(&pid);
    }

    pub fn forget_thread(&mut self, tid: u32) {
        self.readings.remove(&tid);
    }

    /// Whether a stack is in an interpreter whose frames it lacks. With `PYTHONPERFSUPPORT` it has
    /// them already, as compiled code.
    pub fn runs_in(&self, pid: u32, stack: &Stack, unwinder: &mut Unwinder) -> bool {
        let mut is_python = |frame: &CodeLocation| matches!(frame, CodeLocation::File { module, .. } if is_named_as_python(unwinder.module(*module).path()));
        let is_trampoline = |pair: &[CodeLocation]| matches!(pair[1], CodeLocation::Jit { .. });
        self.processes.contains_key(&pid)
            && stack.frames.iter().any(&mut is_python)
            && !(stack.frames.windows(2)).any(|pair| is_trampoline(pair) && is_python(&pair[0]))
    }

    /// The frames of a thread that was blocked with these registers a moment ago.
    pub fn of_blocked(&mut self, pid: u32, tid: u32, registers: Registers) -> PythonStack {
        let stack = self.read(pid, tid);
        let again = blocked::inspect(pid, tid).ok().flatten();
        let has_stood_still = again.is_some_and(|thread| thread.registers == registers);
        stack.filter(|_| has_stood_still).unwrap_or_default()
    }

    /// The frames that a thread surely had at `time`.
    pub fn of_running(&mut self, pid: u32, tid: u32, time: u64) -> PythonStack {
        let latest = self.read(pid, tid);
        let readings = self.readings.entry(tid).or_default();
        readings.extend(latest.map(|stack| (clock::now().0, stack)));
        readings.drain(..readings.len().saturating_sub(KEPT_READINGS));
        let later = readings.partition_point(|(read, _)| *read <= time);
        match (readings.get(later.wrapping_sub(1)), readings.get(later)) {
            (Some((from, before)), Some((to, after))) if to - from <= LONGEST_BRACKET => {
                before.shared_with(after)
            }
            _ => PythonStack::default(),
        }
    }

    fn read(&mut self, pid: u32, tid: u32) -> Option<PythonStack> {
        let memory = &mut ProcessMemory::open(pid, tid).ok()?;
        let interpreter = self.interpreter(pid, memory)?;
        let thread = interpreter.thread(memory, tid)?;
        let mut frames = Vec::new();
        interpreter.walk(memory, thread, &mut frames)?;
        if self.sources.len() > MOST_SOURCES {
            self.sources.clear();
        }
        let mut stack = PythonStack::default();
        for frame in frames {
            let known = self.sources.entry(interpreter.fingerprint(memory, &frame)?);
            let read = || interpreter.source(memory, &frame).map(Arc::new);
            if let Some(source) = known.or_insert_with(read) {
                stack.frames.push(frame);
                stack.sources.push(Arc::clone(source));
            }
        }
        Some(stack)
    }

    fn interpreter(&mut self, pid: u32, memory: &mut ProcessMemory) -> Option<Interpreter> {
        let process = self.processes.get_mut(&pid)?;
        for mapping in std::mem::take(&mut process.candidates) {
            let path = format!("/proc/{pid}/root{}", mapping.path.display());
            let names = ["_PyRuntime", "PyCode_Type", "Py_Version"];
            let found = File::open(path).ok();
            let found = found.and_then(|file| stacks::exported(&file, &mapping, names));
            let Some([Some(runtime), Some(code_type), version]) = found else {
                continue;
            };
            let mut number = [0; 4];
            if version.is_some_and(|address| memory.read(address, &mut number).is_none()) {
                continue;
            }
            let version = Some([number[3], number[2]]).filter(|version| *version >= OLDEST);
            process.interpreter =
                version.and_then(|version| Interpreter::new(version, runtime, code_type, memory));
            self.has_met_unknown |= process.interpreter.is_none();
        }
        process.interpreter
    }

    pub fn notice(&self) -> Option<Notice> {
        let text = "CPU samples have no Python frames for a Python that is older than 3.11, newer \
                    than 3.14 or free-threaded";
        let notice = || Notice::new(NoticeKind::Warning, NoticeCode::PythonNotSampled, text);
        self.has_met_unknown.then(notice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each frame is its function's number and its line, the outermost first.
    fn stack(frames: &[(u64, Option<u32>)]) -> PythonStack {
        let frame = |(depth, &(code, line)): (usize, &(u64, Option<u32>))| {
            let frame = Frame {
                address: depth as u64,
                code,
                offset: line.unwrap_or(0) as i32,
                anchor: None,
            };
            let source = Source {
                function: code.to_string(),
                file: String::new(),
                line,
            };
            (frame, Arc::new(source))
        };
        let (frames, sources) = frames.iter().enumerate().rev().map(frame).unzip();
        PythonStack { frames, sources }
    }

    #[test]
    fn a_running_thread_keeps_only_the_frames_that_stood_still() {
        let before = stack(&[(1, Some(10)), (2, Some(20)), (3, Some(30))]);
        let shared = |after| before.shared_with(&stack(after)).sources;
        let moved_on = [(1, Some(10)), (2, Some(21)), (3, Some(30))];
        assert_eq!(
            shared(&moved_on),
            stack(&[(1, Some(10)), (2, None)]).sources
        );
        let other_callee = [(1, Some(10)), (4, Some(20))];
        assert_eq!(shared(&other_callee), stack(&[(1, Some(10))]).sources);
    }
}
