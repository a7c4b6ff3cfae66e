//! Writing a random program that is legal, and that ends the same way each time.
//!
//! A process is a row of phases, each with threads of its own, and waits for the GPU after each.

use fastrand::Rng;
use nix::sys::signal::Signal;

use super::flags::Flags;
use super::program::{Ending, LeftRunning, Process, Program};
use super::rows::LAST_MOMENT;
use super::writer::{Generator, Scope, Stream, step};

const MACHINES: [&[&str]; 4] = [&["mi300x"], &["mi300x"], &["mi210"], &["mi300x", "mi210"]];

pub fn generate(rng: &mut Rng, flags: &Flags) -> Program {
    let gpus = MACHINES[rng.usize(..MACHINES.len())].to_vec();
    let program = Program {
        gpus,
        ..Program::default()
    };
    let mut generator = Generator {
        rng,
        flags,
        program,
        scope: Scope::default(),
    };
    while generator.process(false) == Ending::Exec {}
    generator.program
}

impl Generator<'_> {
    fn process(&mut self, is_worker: bool) -> Ending {
        // With few and short rings, HIP's threads share them and cross their ends often.
        let queues = self.pick(&[1, 2, 4, 4, 8]);
        let size = self.pick(&[1024, 4096, 16384]);
        let line = step!(
            self,
            "process GPU_MAX_HW_QUEUES={queues} ROC_AQL_QUEUE_SIZE={size}"
        );
        let depth = self.scope.depth;
        self.scope = Scope {
            process: line,
            thread: line,
            depth,
            ..Scope::default()
        };
        // A child can use the GPU only if its parent had not yet.
        let workers = if !is_worker && self.chance(15) {
            self.rng.u8(1..=3)
        } else {
            0
        };
        for _ in 0..workers {
            self.block("worker", |this, _| _ = this.process(true));
        }

        let has_regions = self.flags.has("--selected-regions");
        if has_regions {
            self.write("resume");
        }
        let uses_hip = self.chance(88);
        if uses_hip {
            let spins = u8::from(self.chance(15));
            for index in 0..self.program.gpus.len() {
                step!(self, "gpu index={index} spins={spins}");
            }
            for _ in 0..self.rng.u8(1..=4) {
                self.stream(&["null", "blocking", "non-blocking", "non-blocking", "masked"]);
            }
        }
        if !uses_hip || self.chance(35) {
            for _ in 0..self.rng.u8(1..=2) {
                self.queue();
            }
        }
        self.submit(20);
        self.wait_for_all();
        for _ in 0..if is_worker { 1 } else { self.rng.u8(1..=3) } {
            if has_regions && self.chance(60) {
                self.scope.is_paused ^= true;
                self.write(if self.scope.is_paused {
                    "pause"
                } else {
                    "resume"
                });
            }
            self.phase(is_worker);
            self.wait_for_all();
        }
        if workers > 0 {
            self.write("reap");
        }
        self.write("print");
        self.end(is_worker)
    }

    fn wait_for_all(&mut self) {
        for index in 0..if self.scope.streams.is_empty() {
            0
        } else {
            self.program.gpus.len()
        } {
            step!(self, "wait-gpu index={index}");
        }
        for queue in self.scope.queues.clone() {
            step!(self, "wait-queue queue={}", queue.line);
        }
    }

    fn end(&mut self, is_worker: bool) -> Ending {
        let status = self.pick(&[0, 0, 0, 3]);
        let (how, ending) = match self.rng.u8(..100) {
            0..35 if !is_worker => ("return", Ending::Return(status)),
            0..48 => ("exit", Ending::Exit(status)),
            48..60 if !is_worker => ("exec", Ending::Exec),
            48..78 => ("_exit", Ending::ExitAtOnce(status)),
            78..88 => ("abort", Ending::Fatal(Signal::SIGABRT)),
            _ => ("kill", Ending::Fatal(Signal::SIGKILL)),
        };
        if matches!(ending, Ending::Fatal(_)) && self.chance(40) {
            step!(
                self,
                "sleep microseconds={}",
                LAST_MOMENT.as_micros() + 1000
            );
        }
        // The runtimes' destructors are not safe beside threads that still use them.
        let runs_destructors = matches!(ending, Ending::Return(_) | Ending::Exit(_));
        let left_running = match self.rng.u8(..3) {
            0 => LeftRunning::KernelsInFlight,
            1 if !runs_destructors => LeftRunning::DispatchingThreads,
            _ => LeftRunning::Nothing,
        };
        self.scope.is_left_running = true;
        match left_running {
            LeftRunning::Nothing => {}
            LeftRunning::KernelsInFlight => self.submit(200),
            LeftRunning::DispatchingThreads => {
                for _ in 0..self.rng.u8(1..=4) {
                    self.thread(|this| (0..4).for_each(|_| this.submit(this.afford(2000))));
                }
                step!(self, "sleep microseconds={}", self.up_to(20_000));
            }
        }
        let last_line = step!(self, "end how={how} status={status}");
        self.program.processes.insert(
            self.scope.process,
            Process {
                last_line,
                ending,
                left_running,
            },
        );
        ending
    }

    fn phase(&mut self, is_worker: bool) {
        let has_streams = !self.scope.streams.is_empty();
        let has_queues = !self.scope.queues.is_empty();
        match self.rng.u8(..100) {
            0..12 if has_streams && !is_worker => self.server(),
            12..24 if has_streams => self.short_lived_graphs(),
            24..60 if has_queues && !is_worker => self.producers(),
            _ => {
                let threads = self.up_to(8) - 1;
                for _ in 0..threads {
                    self.thread(|this| this.mixture(threads + 1));
                }
                self.mixture(threads + 1);
            }
        }
        self.write("join");
    }

    /// Many threads replay big graphs, as a server of language models does.
    fn server(&mut self) {
        let threads = self.rng.u64(4..=16);
        let nodes = self.rng.u64(200..=1500);
        let replays = (self.afford(80_000) / threads / nodes).max(1);
        for _ in 0..threads {
            self.thread(|this| {
                let stream = this.stream(&["non-blocking"]);
                this.graph(stream, [1, nodes, 1, replays], "keep");
            });
        }
    }

    /// Capturing forbids much in other threads, so this is a phase of its own.
    fn short_lived_graphs(&mut self) {
        let stream = self.stream(&["blocking", "non-blocking"]);
        let rounds = self.rng.u64(30..=300);
        let nodes = self.up_to(6);
        let replays = self.up_to(3);
        self.graph(stream, [rounds, nodes, 0, replays], "destroy");
    }

    /// Threads write big batches into one ring, several times around it.
    fn producers(&mut self) {
        let queue = self.pick(&self.scope.queues.clone());
        let threads = self.rng.u64(1..=4);
        for _ in 0..threads {
            self.thread(|this| {
                let packets = this.rng.u64(queue.size / 16..=queue.size.min(3000));
                let count = (this.afford(24_000) / threads / packets).clamp(2, 40);
                this.batches(queue, count, packets, false);
            });
        }
    }

    /// The steps of one of `threads` threads.
    fn mixture(&mut self, threads: u64) {
        let has_own = !self.scope.streams.is_empty() && self.scope.thread != self.scope.process;
        // HIP 7.2 crashes, also unprofiled, if a stream is destroyed while the null stream is being
        // made to wait for it. A per-thread stream is destroyed with its thread.
        let has_null = self
            .scope
            .streams
            .iter()
            .any(|stream| stream.kind == "null");
        let kinds = [
            "blocking",
            "non-blocking",
            if has_null { "blocking" } else { "per-thread" },
        ];
        let own = has_own.then(|| self.stream(&kinds));
        for _ in 0..self.rng.u8(2..=10) {
            self.any_step(self.afford(4000) / threads);
        }
        if let Some(Stream { line, kind, .. }) = own {
            step!(self, "wait-stream stream={line}");
            if kind != "per-thread" && self.chance(70) && !(has_null && kind == "blocking") {
                step!(self, "destroy-stream stream={line}");
            }
        }
    }
}
