//! The state of a script that is being generated: its lines so far, the scope, and the dice.

use fastrand::Rng;

use super::flags::Flags;
use super::program::{KernelStep, Line, Program};

#[derive(Clone, Copy)]
pub struct Stream {
    pub line: Line,
    pub gpu: usize,
    pub kind: &'static str,
}

#[derive(Clone, Copy)]
pub struct Queue {
    pub line: Line,
    pub size: u64,
}

/// Where the next step goes.
#[derive(Clone, Default)]
pub struct Scope {
    pub process: Line,
    pub thread: Line,
    pub streams: Vec<Stream>,
    pub queues: Vec<Queue>,
    pub depth: usize,
    pub is_in_pushed_range: bool,
    pub is_paused: bool,
    pub is_left_running: bool,
}

pub struct Generator<'a> {
    pub rng: &'a mut Rng,
    pub flags: &'a Flags,
    pub program: Program,
    pub scope: Scope,
}

/// Appends a step to the script, and gives its line.
macro_rules! step {
    ($generator:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $generator.write(&text)
    }};
}
pub(super) use step;

impl Generator<'_> {
    pub fn write(&mut self, text: &str) -> Line {
        self.program
            .script
            .push(format!("{}{text}", "  ".repeat(self.scope.depth)));
        self.program.script.len() as Line
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// A number from 1, with each order of magnitude as likely as the next.
    pub fn up_to(&mut self, most: u64) -> u64 {
        let bits = self.rng.u32(0..=most.max(1).ilog2());
        self.rng.u64(1 << bits..2 << bits).min(most.max(1))
    }

    /// A number of dispatches, lowered where each costs more.
    pub fn afford(&self, dispatches: u64) -> u64 {
        let is_costly = self.flags.counts_dispatches()
            || ["--sys-trace", "--hsa-trace", "json", "rocpd"]
                .iter()
                .any(|flag| self.flags.has(flag));
        if is_costly {
            dispatches / 4
        } else {
            dispatches
        }
    }

    /// Writes a step with a body. What the body adds to the scope ends with it.
    pub fn block(&mut self, name: &str, body: impl FnOnce(&mut Self, Line)) {
        let line = step!(self, "{name} {{");
        let outer = self.scope.clone();
        self.scope.depth += 1;
        body(self, line);
        self.scope = outer;
        self.write("}");
    }

    pub fn thread(&mut self, body: impl FnOnce(&mut Self)) {
        self.block("thread", |this, line| {
            (this.scope.thread, this.scope.is_in_pushed_range) = (line, false);
            body(this);
        });
    }

    pub fn next_line(&self) -> Line {
        self.program.script.len() as Line + 1
    }

    /// Notes the kernels of the step that was just written.
    pub fn expect(
        &mut self,
        kernel: &'static str,
        count: u64,
        hip: Option<(Stream, &'static str)>,
    ) {
        let stream = hip
            .map(|(stream, _)| stream)
            .filter(|stream| stream.kind != "null");
        let step = KernelStep {
            kernel,
            count,
            process: self.scope.process,
            thread: self.scope.thread,
            stream: stream.map(|stream| stream.line),
            call: hip.map(|(_, call)| call),
            is_in_pushed_range: self.scope.is_in_pushed_range,
            is_recorded: !self.scope.is_paused,
            is_waited_for: !self.scope.is_left_running,
        };
        self.program.kernel_steps.insert(self.next_line() - 1, step);
    }

    pub fn expect_marker(&mut self, name: &str, line: Line) {
        if !self.scope.is_paused {
            self.program.markers.push(format!("{name} {line}"));
        }
    }
}
