//! What happens to the application's threads, as the kernel and the tool library report it.

use stacks::{Mapping, StackCopy};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ThreadState {
    Running,
    /// Preempted, or not yet started.
    Runnable,
    Blocked,
}

#[derive(Debug, PartialEq)]
pub struct Event {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub kind: EventKind,
}

#[derive(Debug, PartialEq)]
pub enum EventKind {
    /// The event's thread has started the thread with these ids.
    Spawned {
        pid: u32,
        tid: u32,
    },
    Exited,
    Named {
        name: String,
        is_exec: bool,
    },
    Mapped(Box<Mapping>),
    Switched(ThreadState),
    Sampled {
        trigger: Trigger,
        is_in_kernel: bool,
        stack: Box<StackCopy>,
    },
    /// There was no room for this many events.
    Lost(u64),
    /// From the tool library: the thread is about to start another thread or a process.
    Spawning(Box<StackCopy>),
    /// From the tool library: a new program's arguments.
    Command(Vec<String>),
    /// From the tool library: whether the program now wants to be recorded.
    Region(bool),
}

/// The perf event that took a sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    CpuClock,
    /// The `--cpu-event` with this index.
    Requested(u32),
}

impl Event {
    /// Roughly the memory that the event takes.
    pub fn size_in_memory(&self) -> usize {
        match &self.kind {
            EventKind::Sampled { stack, .. } | EventKind::Spawning(stack) => {
                size_of::<Self>() + stack.bytes.len()
            }
            _ => size_of::<Self>(),
        }
    }
}
