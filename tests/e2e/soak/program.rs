//! A script for tests/apps/soak_marked.hip, and what it must do.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::Signal;

/// A line of the script, from 1. The number names whatever the line creates, and is the height of
/// its kernels' grids.
pub type Line = u64;

#[derive(Default)]
pub struct Program {
    pub gpus: Vec<&'static str>,
    pub script: Vec<String>,
    /// The process that the soak starts is the last to end.
    pub processes: BTreeMap<Line, Process>,
    pub kernel_steps: BTreeMap<Line, KernelStep>,
    /// The texts of the marks and ranges that are recorded.
    pub markers: Vec<String>,
    /// The sizes of the recorded copies that are large enough for the DMA engines.
    pub large_copies: Vec<u64>,
}

/// What runs from a fork or an `exec` to the next ending.
pub struct Process {
    pub last_line: Line,
    pub ending: Ending,
    pub left_running: LeftRunning,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Return(u8),
    Exit(u8),
    ExitAtOnce(u8),
    Exec,
    Fatal(Signal),
}

/// What a process is doing when it ends.
#[derive(Clone, Copy, PartialEq)]
pub enum LeftRunning {
    Nothing,
    KernelsInFlight,
    DispatchingThreads,
}

/// The kernels that one line of the script dispatches.
pub struct KernelStep {
    pub kernel: &'static str,
    pub count: u64,
    pub process: Line,
    pub thread: Line,
    /// None for the default stream, and for a queue of HSA's.
    pub stream: Option<Line>,
    /// The function of HIP that launches them.
    pub call: Option<&'static str>,
    pub is_in_pushed_range: bool,
    pub is_recorded: bool,
    pub is_waited_for: bool,
}

impl Process {
    pub fn is_killed(&self) -> bool {
        matches!(self.ending, Ending::Fatal(_))
    }

    /// Whether docs/batch-jobs.md promises every dispatch.
    pub fn ends_in_order(&self) -> bool {
        !self.is_killed() && self.left_running != LeftRunning::DispatchingThreads
    }
}

impl Program {
    pub fn status(&self) -> ExitStatus {
        let last = self
            .processes
            .values()
            .max_by_key(|process| process.last_line);
        ExitStatus::from_raw(match last.expect("a program has a process").ending {
            Ending::Return(code) | Ending::Exit(code) | Ending::ExitAtOnce(code) => {
                i32::from(code) << 8
            }
            Ending::Fatal(signal) => signal as i32,
            Ending::Exec => unreachable!("a process follows each exec"),
        })
    }

    pub fn ends_in_order(&self) -> bool {
        self.processes.values().all(Process::ends_in_order)
    }

    /// The step that dispatched a kernel, unless the kernel is one of HIP's own.
    pub fn step_of(&self, kernel: &crate::rig::KernelRun) -> Option<&KernelStep> {
        (!kernel.kernel.starts_with("__amd_rocclr_")).then(|| {
            (self
                .kernel_steps
                .get(&kernel.grid[1])
                .filter(|step| step.kernel == kernel.kernel))
            .unwrap_or_else(|| panic!("no line of the script launches {kernel:?}"))
        })
    }
}
