//! Feeds the tracker events of made-up processes, and reads its records as lines of text.

use std::collections::HashMap;
use std::sync::mpsc;

use launch::CpuSampling;
use shard::cpu::{CpuRecord, StackId};
use stacks::{Mapping, Registers, StackCopy};

use crate::event::{Event, EventKind, ThreadState, Trigger};
use crate::naming::{NamingRequest, Subject};
use crate::profile_writer::ProfileWriter;
use crate::regions::Regions;
use crate::tracker::Tracker;

/// No process has these ids: Linux's highest is 2^22.
const ROOT: u32 = 5_000_000;
const SECOND: u32 = 5_000_001;

struct Rig {
    tracker: Tracker<Vec<CpuRecord>>,
    naming: mpsc::Receiver<NamingRequest>,
}

impl Rig {
    /// The root process starts at time 0, and has JIT code at 0x1000.
    fn new(hides_arguments: bool) -> Self {
        let (sender, naming) = mpsc::channel();
        let writer = ProfileWriter::new(Vec::new(), sender, hides_arguments);
        let sampling = CpuSampling {
            frequency: 200,
            events: vec![("page-faults".into(), 1000)],
        };
        let tracker = Tracker::new(ROOT, writer, &sampling, true, true, Regions::default());
        let mut rig = Self { tracker, naming };
        let mapping = Mapping {
            addresses: 0x1000..0x2000,
            file_offset: 0,
            inode: 0,
            path: "//anon".into(),
        };
        rig.at(0, (ROOT, ROOT), EventKind::Mapped(Box::new(mapping)));
        rig
    }

    fn at(&mut self, time: u64, (pid, tid): (u32, u32), kind: EventKind) {
        self.tracker.handle(Event {
            time,
            pid,
            tid,
            kind,
        });
    }

    fn finish(mut self, time: u64) -> String {
        assert_eq!(self.tracker.finish(time), []);
        let name = |request: NamingRequest| match request.subject {
            Subject::Python(source) => (request.id, source.function.clone()),
            Subject::Marker(name) => (request.id, name.to_owned()),
            Subject::Jit { address, .. } | Subject::File { address, .. } => {
                (request.id, format!("{address:#x}"))
            }
        };
        let names: HashMap<_, _> = self.naming.try_iter().map(name).collect();
        let mut stacks: HashMap<StackId, String> = HashMap::new();
        let mut lines = Vec::new();
        for record in &self.tracker.writer.sink {
            lines.push(match record {
                CpuRecord::Stack {
                    id,
                    caller,
                    location,
                } => {
                    let callers = caller.map_or(String::new(), |id| format!("{};", stacks[&id]));
                    let stack = callers + &names[location];
                    assert!(
                        stacks.values().all(|known| *known != stack),
                        "{stack} twice"
                    );
                    stacks.insert(*id, stack);
                    continue;
                }
                CpuRecord::Began(task) => format!(
                    "{}: task {} begins, parent {:?}, from {:?}",
                    task.start.0,
                    task.id.0,
                    task.parent.map(|parent| parent.0),
                    task.spawned_at.map(|id| &stacks[&id])
                ),
                CpuRecord::Ended(task, time) => format!("{}: task {} ends", time.0, task.0),
                CpuRecord::Sample(sample) => format!(
                    "{}: task {} {:?} for {} in {}",
                    sample.time.0,
                    sample.task.0,
                    sample.activity,
                    sample.weight,
                    stacks[&sample.stack]
                ),
                other => format!("{other:?}"),
            });
        }
        lines.join("\n")
    }
}

fn stack_at(ip: u64) -> Box<StackCopy> {
    let registers = Registers {
        ip,
        sp: 0x7000,
        bp: Some(0),
    };
    Box::new(StackCopy {
        registers,
        bytes: Vec::new(),
    })
}

fn sample(trigger: Trigger, is_in_kernel: bool, ip: u64) -> EventKind {
    EventKind::Sampled {
        trigger,
        is_in_kernel,
        stack: stack_at(ip),
    }
}

#[test]
fn a_child_inherits_its_parents_code_until_it_calls_exec() {
    let mut rig = Rig::new(false);
    let child = (SECOND, SECOND);
    rig.at(10, (ROOT, ROOT), EventKind::Spawning(stack_at(0x1010)));
    rig.at(
        10,
        (ROOT, ROOT),
        EventKind::Spawned {
            pid: SECOND,
            tid: SECOND,
        },
    );
    rig.at(15, child, EventKind::Switched(ThreadState::Running));
    rig.at(20, child, sample(Trigger::CpuClock, false, 0x1020));
    rig.at(
        25,
        child,
        EventKind::Named {
            name: "ls".into(),
            is_exec: true,
        },
    );
    rig.at(30, child, sample(Trigger::CpuClock, true, 0x1020));
    rig.at(32, child, EventKind::Exited);
    insta::assert_snapshot!(rig.finish(40));
}

#[test]
fn strangers_and_the_last_switch_of_an_ended_thread_are_ignored() {
    let mut rig = Rig::new(false);
    rig.at(
        1,
        (SECOND, SECOND),
        sample(Trigger::CpuClock, false, 0x1000),
    );
    rig.at(
        2,
        (ROOT, 7),
        EventKind::Command(vec!["in another namespace".into()]),
    );
    rig.at(
        3,
        (ROOT, ROOT),
        EventKind::Spawned {
            pid: ROOT,
            tid: SECOND,
        },
    );
    rig.at(3, (ROOT, SECOND), EventKind::Exited);
    rig.at(4, (ROOT, SECOND), EventKind::Switched(ThreadState::Blocked));
    rig.at(5, (SECOND, SECOND), EventKind::Lost(6));
    insta::assert_snapshot!(rig.finish(10));
}

#[test]
fn time_and_samples_are_written_only_while_recording() {
    let mut rig = Rig::new(false);
    rig.at(10, (ROOT, ROOT), sample(Trigger::CpuClock, false, 0x1010));
    rig.tracker.set_recording(false, 12);
    rig.at(20, (ROOT, ROOT), sample(Trigger::CpuClock, false, 0x1020));
    rig.tracker.set_recording(true, 25);
    rig.at(
        28,
        (ROOT, ROOT),
        sample(Trigger::Requested(0), false, 0x1010),
    );
    rig.at(30, (ROOT, ROOT), sample(Trigger::CpuClock, true, 0x1010));
    insta::assert_snapshot!(rig.finish(30));
}

#[test]
fn hidden_arguments_are_not_written() {
    let mut rig = Rig::new(true);
    rig.at(
        1,
        (ROOT, ROOT),
        EventKind::Command(vec!["app".into(), "secret".into()]),
    );
    let lines = rig.finish(2);
    assert!(
        lines.contains("app") && !lines.contains("secret"),
        "{lines}"
    );
}
