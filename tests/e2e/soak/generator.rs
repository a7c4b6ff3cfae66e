//! Writing a random program that is legal, and that ends the same way each time.
//!
//! A process is a row of phases, each with threads of its own, and waits for the GPU after each.

use fastrand::Rng;
use nix::sys::signal::Signal;

use super::flags::Flags;
use super::kit::{MODULE_KERNELS, QUEUE_KERNEL, code_object};
use super::program::{Ending, Launch, Leaves, Line, Process, Program};
use super::rows::MOMENT;

const MACHINES: [&[&str]; 4] = [&["mi300x"], &["mi300x"], &["mi210"], &["mi300x", "mi210"]];
const KERNELS: [&str; 6] = ["plain", "plain", "plain", "tiled", "tiled", "spilling"];
const LARGE_COPY: u64 = 2 << 20;

#[derive(Clone, Copy)]
struct Stream {
    line: Line,
    gpu: usize,
    kind: &'static str,
}

#[derive(Clone, Copy)]
struct Queue {
    line: Line,
    size: u64,
}

/// Where the next step goes.
#[derive(Clone, Default)]
struct Scope {
    process: Line,
    thread: Line,
    streams: Vec<Stream>,
    queues: Vec<Queue>,
    depth: usize,
    is_in_pushed_range: bool,
    is_paused: bool,
    is_left_running: bool,
}

struct Generator<'a> {
    rng: &'a mut Rng,
    flags: &'a Flags,
    program: Program,
    scope: Scope,
}

/// Appends a step to the script, and gives its line.
macro_rules! step {
    ($generator:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $generator.write(&text)
    }};
}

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
    fn write(&mut self, text: &str) -> Line {
        self.program
            .script
            .push(format!("{}{text}", "  ".repeat(self.scope.depth)));
        self.program.script.len() as Line
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// A number from 1, with each order of magnitude as likely as the next.
    fn up_to(&mut self, most: u64) -> u64 {
        let bits = self.rng.u32(0..=most.max(1).ilog2());
        self.rng.u64(1 << bits..2 << bits).min(most.max(1))
    }

    /// A number of dispatches, lowered where each costs more.
    fn afford(&self, dispatches: u64) -> u64 {
        let is_dear = self.flags.counts_dispatches()
            || ["--sys-trace", "--hsa-trace", "json", "rocpd"]
                .iter()
                .any(|it| self.flags.has(it));
        if is_dear { dispatches / 4 } else { dispatches }
    }

    /// Writes a step with a body. What the body adds to the scope ends with it.
    fn block(&mut self, name: &str, body: impl FnOnce(&mut Self, Line)) {
        let line = step!(self, "{name} {{");
        let outer = self.scope.clone();
        self.scope.depth += 1;
        body(self, line);
        self.scope = outer;
        self.write("}");
    }

    fn thread(&mut self, body: impl FnOnce(&mut Self)) {
        self.block("thread", |this, line| {
            (this.scope.thread, this.scope.is_in_pushed_range) = (line, false);
            body(this);
        });
    }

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
            step!(self, "sleep microseconds={}", MOMENT.as_micros() + 1000);
        }
        // The runtimes' destructors are not safe beside threads that still use them.
        let runs_destructors = matches!(ending, Ending::Return(_) | Ending::Exit(_));
        let leaves = match self.rng.u8(..3) {
            0 => Leaves::KernelsInFlight,
            1 if !runs_destructors => Leaves::ThreadsLaunching,
            _ => Leaves::Nothing,
        };
        self.scope.is_left_running = true;
        match leaves {
            Leaves::Nothing => {}
            Leaves::KernelsInFlight => self.submit(200),
            Leaves::ThreadsLaunching => {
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
                leaves,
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

    fn any_step(&mut self, most: u64) {
        match self.rng.u8(..100) {
            0..12 if self.scope.depth < 5 => {
                let name = self.pick(&["push", "push", "range"]);
                self.block(name, |this, line| {
                    this.expect_marker(name, line);
                    this.scope.is_in_pushed_range |= name == "push";
                    (0..this.rng.u8(1..=3)).for_each(|_| this.any_step(most));
                });
            }
            12..15 => {
                let line = self.write("mark");
                self.expect_marker("mark", line);
            }
            15..22 => {
                let how = self.pick(&["fork", "exec", "vfork", "posix_spawn"]);
                step!(self, "spawn how={how}");
            }
            22..24 => _ = step!(self, "sleep microseconds={}", self.up_to(20_000)),
            24..29 if !self.scope.queues.is_empty() => self.short_lived_queue(most),
            29..75 if !self.scope.streams.is_empty() => self.hip_step(most),
            _ => self.submit(most),
        }
    }

    fn hip_step(&mut self, most: u64) {
        let streams = self.scope.streams.clone();
        let stream @ Stream { line, gpu, .. } = self.pick(&streams);
        match self.rng.u8(..100) {
            0..22 => {
                let nodes = self.up_to(most);
                let chains = self.pick(&[1, 1, 2, 4]);
                let replays = self.up_to((most / nodes).min(20));
                let then = self.pick(&["keep", "destroy"]);
                self.graph(stream, [1, nodes, chains, replays], then);
            }
            22..40 => {
                let kernel = self.pick(&MODULE_KERNELS);
                let rounds = self.up_to(4);
                let count = self.up_to(20);
                let file = code_object(kernel, self.program.gpus[gpu]);
                step!(
                    self,
                    "module stream={line} file={file} kernel={kernel} rounds={rounds} count={count}"
                );
                self.expect(
                    kernel,
                    rounds * count,
                    Some((stream, "hipModuleLaunchKernel")),
                );
            }
            40..62 => {
                let waiter = self.pick(&streams).line;
                let timed = self.rng.u8(..2);
                step!(self, "event stream={line} waiter={waiter} timed={timed}");
            }
            62..82 => {
                let is_large = self.chance(50);
                let is_pinned = self.chance(70);
                let bytes = 8 * self.up_to(4096) + if is_large { LARGE_COPY } else { 0 };
                step!(
                    self,
                    "copy stream={line} bytes={bytes} pinned={}",
                    u8::from(is_pinned)
                );
                if is_large && is_pinned && !self.scope.is_paused {
                    self.program.large_copies.extend([bytes; 2]);
                }
            }
            82..88 => _ = step!(self, "callback stream={line}"),
            88..90 => _ = step!(self, "value stream={line}"),
            90..92 => {
                step!(self, "cooperative stream={line} kernel=plain");
                self.expect("plain", 1, Some((stream, "hipLaunchCooperativeKernel")));
            }
            92..97 => _ = step!(self, "wait-stream stream={line}"),
            _ => _ = step!(self, "wait-gpu index={gpu}"),
        }
    }

    fn stream(&mut self, kinds: &[&'static str]) -> Stream {
        let gpu = self.rng.usize(..self.program.gpus.len());
        let kind = self.pick(kinds);
        let priority = self.pick(&[-1, 0, 0, 1]);
        let line = step!(self, "stream gpu={gpu} kind={kind} priority={priority}");
        self.scope.streams.push(Stream { line, gpu, kind });
        Stream { line, gpu, kind }
    }

    fn queue(&mut self) -> Queue {
        let size = self.pick(&[64, 1024, 4096, 4096]);
        let priority = self.pick(&[-1, 0, 0, 1]);
        let file = code_object(QUEUE_KERNEL, self.program.gpus[self.program.gpus.len() - 1]);
        let line = step!(self, "queue file={file} size={size} priority={priority}");
        self.scope.queues.push(Queue { line, size });
        Queue { line, size }
    }

    /// Only on a queue of its own may a thread hold the GPU back, and only with what the ring
    /// takes.
    fn short_lived_queue(&mut self, most: u64) {
        let queue = self.queue();
        let is_held = self.chance(50);
        let room = most.min(queue.size - 1);
        let packets = self.up_to(room);
        self.batches(queue, (room / packets).min(50), packets, is_held);
        step!(self, "wait-queue queue={}", queue.line);
        step!(self, "destroy-queue queue={}", queue.line);
        self.scope.queues.pop();
    }

    /// Up to `most` kernels on any stream or queue.
    fn submit(&mut self, most: u64) {
        let Scope {
            streams, queues, ..
        } = &self.scope;
        let choice = self.rng.usize(..streams.len() + queues.len());
        let Some(&stream) = streams.get(choice) else {
            let queue = queues[choice - streams.len()];
            let packets = self.up_to(most.min(queue.size));
            let count = self.up_to(most / packets);
            return self.batches(queue, count, packets, false);
        };
        // A few kernels of milliseconds let the host run ahead.
        let (kernel, count, width) = match self.chance(12) {
            true => (
                "plain",
                self.up_to(3),
                self.up_to(16) * 500_000 / self.next_line(),
            ),
            false => (self.kernel_for(stream), self.up_to(most), 1),
        };
        let line = stream.line;
        let lds = self.pick(&[0, 0, 256, 5000]);
        step!(
            self,
            "launch stream={line} kernel={kernel} count={count} width={width} lds={lds}"
        );
        self.expect(kernel, count, Some((stream, "hipLaunchKernel")));
    }

    fn graph(&mut self, stream: Stream, [rounds, nodes, chains, replays]: [u64; 4], then: &str) {
        let line = stream.line;
        let kernel = self.kernel_for(stream);
        step!(
            self,
            "graph stream={line} kernel={kernel} rounds={rounds} nodes={nodes} chains={chains} \
             replays={replays} then={then}"
        );
        self.expect(
            kernel,
            rounds * nodes * replays,
            Some((stream, "hipGraphLaunch")),
        );
    }

    fn batches(&mut self, Queue { line, .. }: Queue, count: u64, packets: u64, is_held: bool) {
        let ordered = self.rng.u8(..2);
        let every = self.pick(&[0, 0, 1, 7, 1000]);
        step!(
            self,
            "batches queue={line} count={count} packets={packets} ordered={ordered} \
             signal-every={every} held={}",
            u8::from(is_held)
        );
        self.expect(QUEUE_KERNEL, count * packets, None);
    }

    /// HIP leaves a masked stream's queue alive at exit, and ROCr aborts if that has scratch
    /// memory.
    fn kernel_for(&mut self, stream: Stream) -> &'static str {
        match self.pick(&KERNELS) {
            "spilling" if stream.kind == "masked" => "plain",
            kernel => kernel,
        }
    }

    fn next_line(&self) -> Line {
        self.program.script.len() as Line + 1
    }

    /// Notes the kernels of the step that was just written.
    fn expect(&mut self, kernel: &'static str, count: u64, hip: Option<(Stream, &'static str)>) {
        let stream = hip
            .map(|(stream, _)| stream)
            .filter(|stream| stream.kind != "null");
        let launch = Launch {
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
        self.program.launches.insert(self.next_line() - 1, launch);
    }

    fn expect_marker(&mut self, name: &str, line: Line) {
        if !self.scope.is_paused {
            self.program.markers.push(format!("{name} {line}"));
        }
    }
}
