//! What the launcher's sampler records of the application's threads.

use serde::{Deserialize, Serialize};

use super::ids::Timestamp;

/// The one frame of a thread that is preempted, or not yet started.
pub const WAITING_FOR_A_CPU: &str = "[waiting for a CPU]";

/// Numbers a shard's threads in the order that they began, since Linux reuses its own ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId(pub u32);

/// A stack's id is higher than its caller's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StackId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LocationId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TextId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CpuRecord {
    Text(TextId, String),
    /// A location may come later than the stacks that refer to it.
    Location(LocationId, Location),
    Stack {
        id: StackId,
        caller: Option<StackId>,
        location: LocationId,
    },
    Began(Task),
    Named(TaskId, String),
    /// A process's program and arguments, from now on.
    Command(TaskId, Vec<String>),
    Ended(TaskId, Timestamp),
    Sample(Sample),
    /// The sampler's counts so far.
    SampleCounts(SampleCounts),
}

/// An address in the application's code, or a marker such as `[kernel]`, which has no module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub module: Option<TextId>,
    /// The address as the module's own symbol tables have it.
    pub address: u64,
    /// The function, then those inlined into it.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: TextId,
    /// The file and the line.
    pub source: Option<(TextId, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub pid: u32,
    pub tid: u32,
    pub start: Timestamp,
    /// The thread that started it, and from where.
    pub parent: Option<TaskId>,
    pub spawned_at: Option<StackId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Activity {
    /// On a CPU, for the weight in nanoseconds up to the sample's time.
    Running,
    /// Off the CPU, for the weight in one stretch that ends at that time.
    Blocked,
    /// Off the CPU, in short stretches that add up to the weight. The last ends at that time.
    BlockedBriefly,
    /// The weight is a count of the perf event that has this index in the request.
    Event(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub task: TaskId,
    pub activity: Activity,
    pub time: Timestamp,
    pub weight: u64,
    pub stack: StackId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SampleCounts {
    /// Stacks that were taken, and those of them that do not reach their thread's start.
    pub stacks: u64,
    pub truncated: u64,
    /// Samples and switches that there was no room for.
    pub lost: u64,
}

impl std::ops::AddAssign for SampleCounts {
    fn add_assign(&mut self, more: Self) {
        self.stacks = self.stacks.saturating_add(more.stacks);
        self.truncated = self.truncated.saturating_add(more.truncated);
        self.lost = self.lost.saturating_add(more.lost);
    }
}
