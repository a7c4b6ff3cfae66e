//! What a run of a program did, by the virtual GPU's log and the interpreter's notes.

use std::collections::{BTreeMap, HashMap};
use std::fs;

use anyhow::{Context, Result, ensure};

use super::program::{KernelStep, Line, Program};
use crate::rig::{Case, KernelRun, Truth};

/// Who reached a line, and when.
pub struct Note {
    pub pid: u64,
    pub tid: u64,
    pub time: u64,
}

pub struct History<'a> {
    pub program: &'a Program,
    pub truth: Truth,
    pub notes: HashMap<Line, Note>,
    /// HIP's stream wait and write kernels. They pass no gate, and so may run while another is
    /// counted.
    pub spinning: Vec<KernelRun>,
}

impl<'a> History<'a> {
    pub fn read(case: &Case, program: &'a Program) -> Result<Self> {
        let text = fs::read_to_string(case.path("notes"))?;
        let note = |text: &str| match Vec::from_iter(text.split(' ').flat_map(str::parse))[..] {
            [line, pid, tid, time] => Some((line, Note { pid, tid, time })),
            _ => None,
        };
        let notes: HashMap<_, _> = text
            .lines()
            .map(note)
            .collect::<Option<_>>()
            .context("a note is damaged")?;
        for (line, process) in &program.processes {
            let ended = notes.contains_key(&process.last_line);
            ensure!(
                ended,
                "the process of line {line} did not reach its last line"
            );
        }
        let truth = case.truth()?;
        let all = truth.kernels.iter().map(|(ran, ..)| ran);
        let spinning = all
            .filter(|ran| ran.kernel.contains("streamOps"))
            .cloned()
            .collect();
        let mut history = Self {
            program,
            truth,
            notes,
            spinning,
        };
        // After an exec, the log numbers the queues of the same process id from 0 again.
        let mut kernels = std::mem::take(&mut history.truth.kernels);
        for (ran, queue, _) in &mut kernels {
            *queue |= history.process_of(ran) << 32;
        }
        history.truth.kernels = kernels;
        Ok(history)
    }

    pub fn process_of(&self, ran: &KernelRun) -> Line {
        let had_begun = |line: &&Line| {
            let note = &self.notes[*line];
            note.pid == ran.pid && note.time <= ran.start
        };
        let process = self.program.processes.keys().rfind(had_begun);
        *process.unwrap_or_else(|| panic!("no process of the script ran {ran:?}"))
    }

    /// How many of the spinning kernels ran within a second of `ran` on its GPU.
    pub fn spinning_kernels_near(&self, ran: &KernelRun) -> u64 {
        let is_near = |other: &&KernelRun| {
            (other.pid, other.gpu) == (ran.pid, ran.gpu)
                && other.end.abs_diff(ran.end) < 1_000_000_000
        };
        self.spinning.iter().filter(is_near).count() as u64
    }

    /// The GPU made out no mistake, and ran each line's kernels: all of those that `must_end`, else
    /// no more than all.
    pub fn check_kernels(&self, must_end: impl Fn(&KernelStep) -> bool) -> Result<()> {
        ensure!(
            self.truth.mistakes.is_empty(),
            "the GPU logged {:?}",
            self.truth.mistakes[0]
        );
        let mut counts = BTreeMap::new();
        for (ran, ..) in &self.truth.kernels {
            if self.program.step_of(ran).is_some() {
                *counts.entry(ran.grid[1]).or_insert(0) += 1;
            }
        }
        for (line, step) in &self.program.kernel_steps {
            let ran = counts.get(line).copied().unwrap_or(0);
            ensure!(
                ran == step.count || ran < step.count && !must_end(step),
                "line {line} launches {} kernels, and the GPU ran {ran}",
                step.count
            );
        }
        Ok(())
    }
}
