//! The second stage of the pipeline: it follows the application's processes and threads, and gives
//! each sample its stack.

use std::io::ErrorKind;
use std::rc::Rc;

use launch::CpuSampling;
use launch::spawning::LONGEST_BODY;
use rustc_hash::FxHashMap;
use shard::cpu::{CpuRecord, Sample, StackId, Task, TaskId};
use shard::{Notice, NoticeKind, Timestamp};
use stacks::{AddressSpace, StackCopy, Unwinder};

use crate::blocked;
use crate::event::{Event, EventKind, ThreadState, Trigger};
use crate::notices::NoticeCode;
use crate::profile_writer::ProfileWriter;
use crate::python::{PythonStack, Pythons};
use crate::regions::Regions;
use crate::sink::RecordSink;
use crate::thread_time::{ChargingRules, Sighting, ThreadTime};
use crate::tool_socket::split_arguments;

const MOST_INSPECTED_AT_ONCE: usize = 24;

struct Thread {
    id: TaskId,
    pid: u32,
    time: ThreadTime,
    /// The stack from which the thread is about to start another.
    spawning_stack: Option<StackId>,
}

struct Process {
    /// Shared with the parent until either maps something.
    space: Rc<AddressSpace>,
    threads: usize,
}

pub struct Tracker<S> {
    /// The application's first process, until its first event.
    root_pid: Option<u32>,
    writer: ProfileWriter<S>,
    unwinder: Unwinder,
    rules: ChargingRules,
    /// The period of each `--cpu-event`.
    event_periods: Vec<u64>,
    /// Whether the launch is switched on, and its program in a region to record.
    is_recording: bool,
    is_switched_on: bool,
    regions: Regions,
    pythons: Pythons,
    threads: FxHashMap<u32, Thread>,
    processes: FxHashMap<u32, Process>,
    last_task: u32,
    /// Whether reading a live thread's stack was forbidden.
    was_forbidden: bool,
}

impl<S: RecordSink> Tracker<S> {
    pub fn new(
        root_pid: u32,
        mut writer: ProfileWriter<S>,
        sampling: &CpuSampling,
        samples_kernel: bool,
        is_switched_on: bool,
        regions: Regions,
    ) -> Self {
        let mut unwinder = Unwinder::default();
        let rules = ChargingRules {
            period: sampling.period(),
            samples_kernel,
            markers: writer.marker_stacks(&mut unwinder),
        };
        Self {
            root_pid: Some(root_pid),
            writer,
            unwinder,
            rules,
            event_periods: sampling.events.iter().map(|(_, period)| *period).collect(),
            is_recording: is_switched_on && regions.is_open(),
            is_switched_on,
            regions,
            pythons: Pythons::default(),
            threads: FxHashMap::default(),
            processes: FxHashMap::default(),
            last_task: 0,
            was_forbidden: false,
        }
    }

    /// Threads are followed while recording is off, but their time is not written.
    pub fn set_recording(&mut self, is_switched_on: bool, now: u64) {
        self.is_switched_on = is_switched_on;
        let is_recording = is_switched_on && self.regions.is_open();
        if is_recording != self.is_recording {
            self.update_all(|time| time.settle(now));
            self.is_recording = is_recording;
        }
    }

    /// Writes what would be missing if the launcher were killed now.
    pub fn catch_up(&mut self, now: u64) {
        self.update_all(|time| time.catch_up(now));
        self.writer.write_tally();
    }

    /// Ends the threads that are still alive.
    pub fn finish(&mut self, now: u64) -> Vec<Notice> {
        for tid in self.tids() {
            self.end(tid, now);
        }
        self.writer.write_tally();
        let text = "some blocked threads' stacks could not be read, so their time is [unsampled]; \
                    that needs kernel.yama.ptrace_scope at 1 or less, and a process that is \
                    dumpable";
        let forbidden = self.was_forbidden.then(|| {
            Notice::new(
                NoticeKind::Warning,
                NoticeCode::BlockedStacksForbidden,
                text,
            )
        });
        forbidden.into_iter().chain(self.pythons.notice()).collect()
    }

    /// Events must come in order of time.
    pub fn handle(&mut self, event: Event) {
        if let EventKind::Lost(count) = event.kind {
            return self.writer.count_lost(count);
        }
        if let EventKind::Region(is_open) = event.kind {
            self.regions.note(event.pid, is_open);
            return self.set_recording(self.is_switched_on, event.time);
        }
        let Some(task) = self.task_of(&event) else {
            return;
        };
        let Event {
            time,
            pid,
            tid,
            kind,
        } = event;
        match kind {
            EventKind::Spawned {
                pid: child_pid,
                tid: child_tid,
            } => {
                self.begin(child_pid, child_tid, time, Some(tid));
            }
            EventKind::Exited => self.end(tid, time),
            EventKind::Named { name, is_exec } => {
                if is_exec {
                    self.exec(pid, tid, time);
                    self.writer.write_command(task, command_of(pid, &name));
                }
                self.writer.sink.write(CpuRecord::Named(task, name));
            }
            EventKind::Mapped(mapping) => {
                self.pythons.note_mapping(pid, &mapping);
                if let Some(process) = self.processes.get_mut(&pid) {
                    self.unwinder
                        .map(Rc::make_mut(&mut process.space), *mapping);
                }
            }
            EventKind::Switched(state) => self.update(tid, |thread| thread.switch(time, state)),
            EventKind::Sampled {
                trigger,
                is_in_kernel,
                stack,
            } if self.is_recording => {
                let stack = self.unwind([pid, tid], time, &stack, is_in_kernel);
                match trigger {
                    Trigger::CpuClock => self.update(tid, |thread| thread.sample(time, stack)),
                    Trigger::Requested(index) => {
                        let period = self.event_periods[index as usize];
                        self.update(tid, |thread| {
                            thread.sample_event(time, stack, index, period)
                        });
                    }
                }
            }
            EventKind::Spawning(stack) => {
                let stack = self.unwind([pid, tid], time, &stack, false);
                self.threads
                    .entry(tid)
                    .and_modify(|thread| thread.spawning_stack = Some(stack));
            }
            EventKind::Command(command) => self.writer.write_command(task, command),
            EventKind::Sampled { .. } | EventKind::Lost(_) | EventKind::Region(_) => {}
        }
    }

    /// Reads the stacks of some of the threads that have `just_blocked`, or whose block has no
    /// stack yet.
    pub fn inspect_blocked(&mut self, just_blocked: Vec<u32>) {
        if !self.is_recording {
            return;
        }
        let mut tids = just_blocked;
        let pending = self
            .threads
            .iter()
            .filter(|(_, thread)| thread.time.needs_inspection());
        tids.extend(pending.map(|(tid, _)| *tid));
        tids.sort_unstable();
        tids.dedup();
        fastrand::shuffle(&mut tids);
        for tid in tids.into_iter().take(MOST_INSPECTED_AT_ONCE) {
            if let Some(thread) = self.threads.get(&tid) {
                let sighting = self.sight(thread.pid, tid, thread.time.is_last_inspection());
                self.threads
                    .entry(tid)
                    .and_modify(|thread| thread.time.inspected(sighting));
            }
        }
    }

    fn sight(&mut self, pid: u32, tid: u32, is_last_try: bool) -> Option<Sighting> {
        let thread = match blocked::inspect(pid, tid) {
            Ok(thread) => thread?,
            Err(error) => {
                // A thread that is ending is forbidden too, but it is gone before the last try.
                self.was_forbidden |= is_last_try && error.kind() == ErrorKind::PermissionDenied;
                return None;
            }
        };
        let space = &self.processes.get(&pid)?.space;
        let stack = self
            .unwinder
            .unwind(pid, space, thread.registers, thread.memory);
        let is_useful = stack.is_complete || stack.frames.len() > 1 || is_last_try;
        let python = match is_useful && self.pythons.runs_in(pid, &stack, &mut self.unwinder) {
            true => self.pythons.of_blocked(pid, tid, thread.registers),
            false => PythonStack::default(),
        };
        is_useful.then(|| Sighting {
            time: thread.time,
            stack: self
                .writer
                .stack_id(&stack, &python, false, &mut self.unwinder),
            is_complete: stack.is_complete,
        })
    }

    /// The event's thread, which begins here if its start was not seen. Returns `None` for an event
    /// that is to be ignored.
    fn task_of(&mut self, event: &Event) -> Option<TaskId> {
        if let Some(thread) = self
            .threads
            .get(&event.tid)
            .filter(|thread| thread.pid == event.pid)
        {
            return Some(thread.id);
        }
        // The launcher's other children inherit the perf events too.
        let is_known_process = self.processes.contains_key(&event.pid);
        if !is_known_process {
            self.root_pid.take_if(|root| *root == event.pid)?;
        }
        match event.kind {
            // The tool library's thread ids may be those of another namespace.
            EventKind::Spawning(_) | EventKind::Command(_) => None,
            // A thread that has exited is switched out once more.
            EventKind::Switched(_) if is_known_process => None,
            _ => Some(self.begin(event.pid, event.tid, event.time, None)),
        }
    }

    /// A thread whose parent is known has just been created. Any other is found running.
    fn begin(&mut self, pid: u32, tid: u32, time: u64, parent_tid: Option<u32>) -> TaskId {
        // If a thread has this id already, its exit was lost.
        self.end(tid, time);
        let parent = parent_tid.and_then(|parent| self.threads.get_mut(&parent));
        let parent_process = parent
            .as_ref()
            .and_then(|parent| self.processes.get(&parent.pid));
        parent
            .iter()
            .for_each(|parent| self.pythons.inherit(pid, parent.pid));
        let inherited = parent_process.map(|process| Rc::clone(&process.space));
        let process = self.processes.entry(pid).or_insert_with(|| Process {
            space: inherited.unwrap_or_default(),
            threads: 0,
        });
        process.threads += 1;
        self.last_task += 1;
        let id = TaskId(self.last_task);
        self.writer.sink.write(CpuRecord::Began(Task {
            id,
            pid,
            tid,
            start: Timestamp(time),
            parent: parent.as_ref().map(|parent| parent.id),
            spawned_at: parent.and_then(|parent| parent.spawning_stack.take()),
        }));
        let state = match parent_tid {
            Some(_) => ThreadState::Runnable,
            None => ThreadState::Running,
        };
        let time = ThreadTime::new(self.rules, state, time);
        self.threads.insert(
            tid,
            Thread {
                id,
                pid,
                time,
                spawning_stack: None,
            },
        );
        id
    }

    fn end(&mut self, tid: u32, time: u64) {
        self.update(tid, |thread| thread.settle(time));
        let Some(thread) = self.threads.remove(&tid) else {
            return;
        };
        self.writer
            .sink
            .write(CpuRecord::Ended(thread.id, Timestamp(time)));
        self.pythons.forget_thread(tid);
        if let Some(process) = self.processes.get_mut(&thread.pid) {
            process.threads -= 1;
            if process.threads == 0 {
                self.processes.remove(&thread.pid);
                self.pythons.forget_process(thread.pid);
                self.regions.forget(thread.pid);
            }
        }
    }

    /// The thread that called `exec` has taken the process's id, and its own id is gone without an
    /// event.
    fn exec(&mut self, pid: u32, tid: u32, time: u64) {
        for other in self.tids() {
            if other != tid && self.threads[&other].pid == pid {
                self.end(other, time);
            }
        }
        self.pythons.forget_process(pid);
        self.regions.forget(pid);
        self.processes
            .entry(pid)
            .and_modify(|process| process.space = Rc::default());
    }

    fn unwind(
        &mut self,
        [pid, tid]: [u32; 2],
        time: u64,
        copy: &StackCopy,
        is_in_kernel: bool,
    ) -> StackId {
        let process = self.processes.get(&pid);
        let stack = process.map(|process| {
            self.unwinder
                .unwind(pid, &process.space, copy.registers, copy)
        });
        let stack = stack.unwrap_or_default();
        let python = match self.pythons.runs_in(pid, &stack, &mut self.unwinder) {
            true => self.pythons.of_running(pid, tid, time),
            false => PythonStack::default(),
        };
        self.writer
            .stack_id(&stack, &python, is_in_kernel, &mut self.unwinder)
    }

    fn tids(&self) -> Vec<u32> {
        self.threads.keys().copied().collect()
    }

    fn update_all(&mut self, change: impl Fn(&mut ThreadTime)) {
        for tid in self.tids() {
            self.update(tid, &change);
        }
    }

    /// Changes a thread's time, and writes the charges that result.
    fn update(&mut self, tid: u32, change: impl FnOnce(&mut ThreadTime)) {
        let Some(thread) = self.threads.get_mut(&tid) else {
            return;
        };
        change(&mut thread.time);
        for charge in thread.time.drain_charges().filter(|_| self.is_recording) {
            self.writer.sink.write(CpuRecord::Sample(Sample {
                task: thread.id,
                activity: charge.activity,
                time: Timestamp(charge.end),
                weight: charge.weight,
                stack: charge.stack,
            }));
        }
    }
}

/// A new program's arguments, in case it does not load the tool library, which would send them. If
/// the process is gone, only its `name` is known.
fn command_of(pid: u32, name: &str) -> Vec<String> {
    match std::fs::read(format!("/proc/{pid}/cmdline")) {
        Ok(bytes) if !bytes.is_empty() => split_arguments(&bytes[..bytes.len().min(LONGEST_BODY)]),
        _ => vec![name.to_owned()],
    }
}

#[cfg(test)]
mod tests;
