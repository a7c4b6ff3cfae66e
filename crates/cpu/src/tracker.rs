//! Following the application's processes and threads, and giving each sample its stack.

use std::io::ErrorKind;
use std::rc::Rc;
use std::sync::mpsc;

use launch::{ControlWatcher, RecordingSwitch};
use rustc_hash::FxHashMap;
use shard::host::{Activity, HostRecord, Sample, StackId, Task, TaskId};
use shard::{Notice, NoticeKind, ShardWriter, Timestamp, clock};

use crate::account::{Account, State};
use crate::journal::{Journal, KERNEL};
use crate::modules::Space;
use crate::reader::{CLOCK, Round};
use crate::records::{Record, Snapshot, What};
use crate::unwind::Walker;
use crate::{blocked, inbox};

/// At most this many blocked threads are looked at in a round, and none while records are older than this.
const MOST_LOOKS: usize = 24;
const MOST_DELAY: u64 = 100_000_000;
const CATCH_UP: u64 = 500_000_000;

struct Thread {
    id: TaskId,
    pid: u32,
    account: Account,
    /// Where it is about to start another from.
    spawning: Option<StackId>,
}

struct Process {
    /// Shared with its parent until either maps something.
    space: Rc<Space>,
    threads: usize,
}

pub struct Tracker {
    root: Option<u32>,
    journal: Journal,
    walker: Walker,
    switches: RecordingSwitch,
    is_recording: bool,
    threads: FxHashMap<u32, Thread>,
    processes: FxHashMap<u32, Process>,
    tasks: u32,
    /// Whether a live thread's stack was forbidden.
    was_refused: bool,
}

impl Tracker {
    pub fn new(root: u32, journal: Journal, switches: RecordingSwitch) -> Self {
        let (walker, threads, processes) = Default::default();
        Self {
            root: Some(root),
            journal,
            walker,
            is_recording: switches.are_on(clock::now),
            switches,
            threads,
            processes,
            tasks: 0,
            was_refused: false,
        }
    }

    pub fn run(
        mut self,
        rounds: mpsc::Receiver<Round>,
        mut follower: ControlWatcher,
        shard: &ShardWriter,
    ) -> Vec<Notice> {
        let (mut now, mut caught_up) = (0, 0);
        for mut round in rounds {
            now = round.until;
            if clock::now().0.saturating_sub(now) < MOST_DELAY && self.is_recording {
                self.look(std::mem::take(&mut round.just_blocked));
            }
            std::mem::take(&mut round.records)
                .into_iter()
                .for_each(|record| self.take(record));
            follower.look(Some(shard));
            self.switches.heed(&follower);
            if self.switches.are_on(|| Timestamp(now)) != self.is_recording {
                self.each_account(|account| account.settle(now));
                self.is_recording = !self.is_recording;
            }
            if now.saturating_sub(caught_up) > CATCH_UP {
                caught_up = now;
                self.each_account(|account| account.catch_up(now));
                self.journal.write(HostRecord::Tally(self.journal.tally));
            }
        }
        self.tids().into_iter().for_each(|tid| self.end(tid, now));
        self.journal.write(HostRecord::Tally(self.journal.tally));
        let text = "some blocked threads' stacks could not be read, so their time is [unsampled]; that needs \
                    kernel.yama.ptrace_scope at 1 or less, and a process that is dumpable";
        Vec::from_iter(self.was_refused.then(|| Notice {
            code: String::new(),
            kind: NoticeKind::Warning,
            text: text.to_owned(),
        }))
    }

    fn tids(&self) -> Vec<u32> {
        self.threads.keys().copied().collect()
    }

    fn each_account(&mut self, change: impl Fn(&mut Account)) {
        self.tids()
            .into_iter()
            .for_each(|tid| self.account(tid, &change));
    }

    /// Changes a thread's account, and records what that charged.
    fn account(&mut self, tid: u32, change: impl FnOnce(&mut Account)) {
        let Some(Thread { id, account, .. }) = self.threads.get_mut(&tid) else {
            return;
        };
        change(account);
        for (activity, time, weight, stack) in
            account.charges.drain(..).filter(|_| self.is_recording)
        {
            self.journal.write(HostRecord::Sample(Sample {
                task: *id,
                activity,
                time: Timestamp(time),
                weight,
                stack,
            }));
        }
    }

    fn begin(&mut self, [pid, tid]: [u32; 2], time: u64, state: State, parent: Option<u32>) {
        // One that has this id already has lost its last record.
        self.end(tid, time);
        let parent = parent.and_then(|parent| self.threads.get_mut(&parent));
        let space = parent
            .as_ref()
            .and_then(|parent| Some(Rc::clone(&self.processes.get(&parent.pid)?.space)));
        let (parent, spawned_at) = parent
            .map(|parent| (parent.id, parent.spawning.take()))
            .unzip();
        self.processes
            .entry(pid)
            .or_insert_with(|| Process {
                space: space.unwrap_or_default(),
                threads: 0,
            })
            .threads += 1;
        self.tasks += 1;
        let id = TaskId(self.tasks);
        self.journal.write(HostRecord::Began(Task {
            id,
            pid,
            tid,
            start: Timestamp(time),
            parent,
            spawned_at: spawned_at.flatten(),
        }));
        self.threads.insert(
            tid,
            Thread {
                id,
                pid,
                account: Account::new(self.journal.terms, state, time),
                spawning: None,
            },
        );
    }

    fn end(&mut self, tid: u32, time: u64) {
        self.account(tid, |account| account.settle(time));
        let Some(thread) = self.threads.remove(&tid) else {
            return;
        };
        self.journal
            .write(HostRecord::Ended(thread.id, Timestamp(time)));
        if self.processes.get_mut(&thread.pid).is_some_and(|process| {
            process.threads -= 1;
            process.threads == 0
        }) {
            self.processes.remove(&thread.pid);
        }
    }

    fn take(
        &mut self,
        Record {
            time,
            pid,
            tid,
            what,
        }: Record,
    ) {
        if let What::Lost(count) = what {
            return self.journal.tally.lost += count;
        }
        // The launcher's other children have the events too. The tool library's ids may be of another namespace.
        let is_from_kernel = !matches!(what, What::Spawning(_) | What::Command(_));
        if self
            .threads
            .get(&tid)
            .is_none_or(|thread| thread.pid != pid)
        {
            let is_ours = self.processes.contains_key(&pid)
                || self.root.take_if(|root| *root == pid).is_some();
            if !is_ours
                || !is_from_kernel
                || matches!(what, What::Switched(_)) && self.processes.contains_key(&pid)
            {
                return;
            }
            self.begin([pid, tid], time, State::Running, None);
        }
        let id = self.threads[&tid].id;
        match what {
            What::Spawned { pid, tid: child } => {
                self.begin([pid, child], time, State::Runnable, Some(tid))
            }
            What::Exited => self.end(tid, time),
            What::Named { name, is_exec } => {
                if is_exec {
                    self.exec([pid, tid], time, &name);
                }
                self.journal.write(HostRecord::Named(id, name));
            }
            What::Mapped(mapping) => {
                if let Some(process) = self.processes.get_mut(&pid) {
                    self.walker
                        .modules
                        .map(Rc::make_mut(&mut process.space), *mapping);
                }
            }
            What::Switched(state) => self.account(tid, |account| account.switch(time, state)),
            What::Sampled {
                event,
                is_in_kernel,
                snapshot,
            } if self.is_recording => {
                let stack = self.unwind(pid, &snapshot, is_in_kernel);
                match self
                    .journal
                    .periods
                    .get(event as usize)
                    .filter(|_| event != CLOCK)
                    .copied()
                {
                    Some(period) => self.account(tid, |account| {
                        account
                            .charges
                            .push((Activity::Event(event as u32), time, period, stack))
                    }),
                    None => self.account(tid, |account| account.sample(time, stack)),
                }
            }
            What::Spawning(snapshot) => {
                let stack = self.unwind(pid, &snapshot, false);
                self.threads
                    .entry(tid)
                    .and_modify(|thread| thread.spawning = Some(stack));
            }
            What::Command(words) => self.journal.write(HostRecord::Command(id, words)),
            What::Sampled { .. } | What::Lost(_) => {}
        }
    }

    fn exec(&mut self, [pid, tid]: [u32; 2], time: u64, name: &str) {
        // The thread that called it has taken the process's id, and its own is gone without a record.
        let others = self
            .threads
            .iter()
            .filter(|(other, thread)| thread.pid == pid && **other != tid);
        others
            .map(|(other, _)| *other)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|other| self.end(other, time));
        self.processes
            .entry(pid)
            .and_modify(|process| process.space = Rc::default());
        // For a program that does not load the tool library, which would say so itself.
        let words = std::fs::read(format!("/proc/{pid}/cmdline"))
            .map(|bytes| inbox::words(&bytes[..bytes.len().min(launch::spawning::LONGEST_BODY)]));
        let words = words
            .ok()
            .filter(|words| !words.is_empty())
            .unwrap_or_else(|| vec![name.to_owned()]);
        self.journal
            .write(HostRecord::Command(self.threads[&tid].id, words));
    }

    fn unwind(&mut self, pid: u32, snapshot: &Snapshot, is_in_kernel: bool) -> StackId {
        let space = self
            .processes
            .get(&pid)
            .map(|process| Rc::clone(&process.space))
            .unwrap_or_default();
        let mut stack = self.walker.of_snapshot(pid, &space, snapshot);
        if is_in_kernel {
            // In the middle of `exec`, the registers are those of a program that has gone.
            stack.is_whole |= stack.places.is_empty();
            stack.places.insert(0, KERNEL);
        }
        self.journal.stack(&stack, &mut self.walker.modules)
    }

    /// Looks at the threads that have just blocked, and at those in a block that has no stack yet.
    fn look(&mut self, mut tids: Vec<u32>) {
        tids.extend(
            self.threads
                .iter()
                .filter(|(_, thread)| thread.account.needs_look())
                .map(|(tid, _)| *tid),
        );
        tids.sort_unstable();
        tids.dedup();
        fastrand::shuffle(&mut tids);
        tids.truncate(MOST_LOOKS);
        for tid in tids {
            let Some(thread) = self.threads.get_mut(&tid) else {
                continue;
            };
            let look = blocked::look(thread.pid, tid);
            // A thread that is ending is refused too, but it is not there to be refused again.
            self.was_refused |= look
                .as_ref()
                .is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
                && thread.account.is_last_look();
            let sighting = look
                .ok()
                .flatten()
                .zip(self.processes.get(&thread.pid))
                .map(|(look, process)| {
                    let stack =
                        self.walker
                            .walk(thread.pid, &process.space, look.registers, look.memory);
                    (look.time, stack)
                });
            let is_last = thread.account.is_last_look();
            let sighting =
                sighting.filter(|(_, stack)| stack.is_whole || is_last || stack.places.len() > 1);
            thread.account.looked(sighting.map(|(time, stack)| {
                (
                    time,
                    self.journal.stack(&stack, &mut self.walker.modules),
                    stack.is_whole,
                )
            }));
        }
    }
}
