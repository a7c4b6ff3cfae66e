//! The `sdk` backend: rocprofiler-sdk rewrites the queues and programs the counters, and reports to us.

mod counting;
mod guard;
mod handlers;
pub mod hooks;
mod kernels;
pub mod loading;
mod queue;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use rocm::sdk::abi::{Dispatch, Misfit, Symbol};
use rocm::sdk::{self, Client, Config, Context};
use rustc_hash::FxHashMap;
use shard::{NodeId, NoticeKind, Queued};

use crate::hip::streams;
use crate::launch::Fate;
use crate::patience::Patience;
use crate::recorder::{Product, Recorder};
use crate::rocr::Rocr;
use crate::rocr::origins::Origin;
use crate::trace::{self, calls, journal};
use crate::{lock, threads};
use counting::Gpu;
use kernels::Kernels;
use queue::Queue;

struct Session {
    recorder: &'static Recorder,
    /// `None` under a ROCr that only the SDK knows.
    rocr: Option<&'static Rocr>,
    context: Context,
    gpus: Vec<Gpu>,
    kernels: Kernels,
    /// By the SDK's id.
    queues: Mutex<FxHashMap<u64, Arc<Mutex<Queue>>>>,
    in_flight: AtomicU64,
    patience: Patience,
    is_ending: AtomicBool,
}

static SESSION: OnceLock<Session> = OnceLock::new();

pub fn has_started() -> bool {
    SESSION.get().is_some()
}

/// Gets ready for the SDK to be given ROCr's table.
pub fn start(
    recorder: &'static Recorder,
    rocr: Result<&'static Rocr, String>,
    context: Context,
) -> Result<(), String> {
    let sdk = context.sdk();
    let blame = |cause: String| format!("rocprofiler-sdk {} cannot be used: {cause}", sdk.version);
    recorder.define_library("sdk", &sdk.path);
    let agents = sdk.gpus().map_err(blame)?;
    let products: Vec<Product> = agents
        .iter()
        .map(|it| Product {
            gpu_id: it.gpu_id,
            name: &it.product_name,
            family_id: it.family_id,
        })
        .collect();
    let nodes = recorder.define_agents(&products)?;

    let gpu = |agent: sdk::Agent| {
        let node = nodes
            .iter()
            .find(|node| node.get("gpu_id") == agent.gpu_id)?;
        Some(Gpu::new(sdk, agent, node.clone()))
    };
    let gpus = agents.into_iter().filter_map(gpu).collect();
    if let Err(cause) = &rocr {
        let text = "Stream_Id is empty and registers are the SDK's figures, since only the SDK knows this ROCr";
        recorder.notice(NoticeKind::Warning, format!("{text}: {cause}"));
    }
    let mut unknown = Vec::new();
    for library in trace::libraries::wanted(recorder.request) {
        match sdk.operations(library.sdk_name) {
            Ok(names) => journal::name_operations(library.domain, names),
            Err(_) => unknown.push(library),
        }
    }
    recorder.untraced.set(
        recorder,
        unknown,
        format!("rocprofiler-sdk {} is too old", sdk.version),
    );
    let (kernels, queues, in_flight, patience, is_ending) = Default::default();
    let session = Session {
        recorder,
        rocr: rocr.ok(),
        context,
        gpus,
        kernels,
        queues,
        in_flight,
        patience,
        is_ending,
    };
    threads::without_signals(|| context.start(SESSION.get_or_init(|| session))).map_err(blame)
}

/// Waits, for a bounded time, until the dispatches in flight are recorded. Safe in a signal handler.
pub fn finish() {
    if let Some(session) = SESSION
        .get()
        .filter(|session| session.recorder.belongs_to_this_process())
    {
        session.is_ending.store(true, Ordering::Relaxed);
        session
            .patience
            .wait_until(|| session.in_flight.load(Ordering::Acquire) == 0);
        session.rocr.inspect(|rocr| rocr.watchdog.settle(rocr));
    }
}

/// Undoes [`finish`], for a process that did not end after all. Safe in a signal handler.
pub fn go_on() {
    SESSION
        .get()
        .inspect(|session| session.is_ending.store(false, Ordering::Relaxed));
}

/// Left to itself, the SDK stops counting at exit, which crashes if ROCr has shut down by then.
pub fn before_shut_down() {
    if let Some(session) = SESSION.get().filter(|session| session.is_live()) {
        let _ = session.context.stop();
    }
}

/// Waits for our thread to let go of a ROCr that has ended.
pub fn stop() {
    if SESSION
        .get()
        .is_some_and(|session| session.recorder.belongs_to_this_process())
    {
        handlers::stop();
    }
}

fn notice_unreported_kernels(recorder: &Recorder) {
    let text = "some kernels are missing, since rocprofiler-sdk did not report them; it ends before the \
                program's destructors do, and --backend hsa does not";
    recorder.notice(NoticeKind::Loss, text.to_owned());
}

impl Session {
    /// False in a forked child, where the SDK may call on but the shard is the parent's.
    fn is_live(&self) -> bool {
        self.rocr
            .map_or_else(|| self.recorder.belongs_to_this_process(), Rocr::is_live)
    }

    fn gpu(&self, dispatch: &Dispatch) -> Option<&Gpu> {
        self.gpus
            .iter()
            .find(|gpu| gpu.agent.handle == dispatch.agent)
            .filter(|_| self.is_live())
    }

    fn queue(&self, dispatch: &Dispatch) -> Arc<Mutex<Queue>> {
        let mut queues = lock(&self.queues);
        if let Some(queue) = queues.get(&dispatch.queue) {
            return Arc::clone(queue);
        }
        // The SDK does not say when a queue is destroyed, so any idle one gives its lanes back.
        queues
            .values()
            .filter_map(|queue| queue.try_lock().ok())
            .for_each(|mut queue| queue.rest(self.recorder));
        let queue = Arc::new(Mutex::new(Queue::new(
            guard::queue().unwrap_or_else(|| self.recorder.next_queue()),
        )));
        queues.insert(dispatch.queue, Arc::clone(&queue));
        queue
    }

    /// Updates a dispatch in flight, and records those that are then done.
    fn update(&self, dispatch: &Dispatch, change: impl FnOnce(&mut queue::Flight)) {
        let queue = self.queue(dispatch);
        let mut queue = lock(&queue);
        queue.flight(dispatch.id).map(change);
        let recorded = queue.record_what_is_done(self.recorder);
        self.in_flight.fetch_sub(recorded, Ordering::Release);
    }
}

impl Client for Session {
    fn kernel_loaded(&self, symbol: &Symbol) {
        if self.is_live() {
            self.kernels.add(symbol);
        }
    }

    fn kernel_unloaded(&self, symbol: &Symbol) {
        if self.is_live() {
            self.kernels.remove(symbol);
        }
    }

    fn enqueued(&self, dispatch: &Dispatch, thread: u64) {
        let Some(gpu) = self.gpu(dispatch) else {
            return;
        };

        let unguarded = || {
            let origin = Origin::of_this_thread();
            Origin {
                thread: Some(thread as u32),
                stream: self.rocr.and(origin.stream),
                ..origin
            }
        };
        let guarded = guard::next_origin();
        let origin = guarded.unwrap_or_else(unguarded);
        let identify = || {
            self.kernels.identify(
                self.recorder,
                self.rocr,
                NodeId(gpu.node.node),
                dispatch.kernel,
            )
        };
        match self.recorder.launch.fate() {
            Fate::Recorded => {}
            Fate::Skipped(pause) => {
                return identify()
                    .skips
                    .into_iter()
                    .for_each(|it| it.add(self.recorder, pause));
            }
            Fate::Ignored => return,
        }
        let queue = self.queue(dispatch);
        if guarded.is_none() && lock(&queue).has_had_another_thread(thread) {
            let text = "threads share a queue, and this rocprofiler-sdk reports each kernel on the thread that rang the \
                        doorbell, so Thread_Id, Stream_Id and ranges may be another thread's; --backend hsa has the true ones";
            self.recorder.notice(NoticeKind::Warning, text.to_owned());
        }
        let kernel = identify();
        let stream = origin.stream.map(streams::id);
        self.in_flight.fetch_add(1, Ordering::Relaxed);
        let groups = gpu.groups(self.recorder).len();
        if kernel.tally.spins && groups > 0 {
            let text = "the program uses HIP's stream wait or write operations. The SDK runs one kernel at a time while \
                        counting, so a wait for a later kernel never ends; --backend hsa lets it";
            self.recorder.notice(NoticeKind::Warning, text.to_owned());
        }
        lock(&queue).add(self.recorder, dispatch.id, kernel.skips, |id, queue| {
            let queued = Queued {
                dispatch: id,
                kernel: kernel.id,
                node: NodeId(gpu.node.node),
                queue,
                stream,
                thread: origin.thread,
                grid: dispatch.grid.map(u64::from),
                workgroup: dispatch.workgroup,
                lds_bytes: dispatch.lds_bytes,
                scratch_bytes: dispatch.scratch_bytes,
                correlation: origin.correlation(self.recorder.request),
                label: origin.ranges.label(),
            };
            (
                queued,
                self.recorder.selector.choose(
                    kernel.tally,
                    &queued,
                    origin.ranges.is_selected(),
                    groups,
                ),
            )
        });
    }

    fn counters_for(&self, dispatch: &Dispatch) -> Option<Config> {
        let groups = self.gpu(dispatch)?.groups(self.recorder);
        let queue = self.queue(dispatch);
        let mut queue = lock(&queue);
        let flight = queue.flight(dispatch.id)?;
        let config = groups.get(flight.group?)?.config;
        flight.awaits_counters = true;
        Some(config)
    }

    fn completed(&self, dispatch: &Dispatch, start: u64, end: u64) {
        if self.gpu(dispatch).is_some() {
            self.update(dispatch, |flight| flight.times = Some([start, end]));
            self.patience.renew();
        }
    }

    fn counted(&self, dispatch: &Dispatch, values: &[(u64, f64)]) {
        if let Some(gpu) = self.gpu(dispatch) {
            self.update(dispatch, |flight| {
                flight.counters = flight
                    .group
                    .and_then(|group| gpu.reading(self.recorder, group, values));
                flight.awaits_counters = false;
            });
            self.patience.renew();
        }
    }

    fn entered(&self, library: usize, _: u32) {
        trace::libraries::wanted(self.recorder.request)
            .nth(library)
            .inspect(|it| calls::entered(it.domain));
    }

    fn returned(&self, library: usize, operation: u32) {
        trace::libraries::wanted(self.recorder.request)
            .nth(library)
            .inspect(|it| calls::returned(it.domain, operation));
    }

    fn misfit(&self, misfit: Misfit) {
        let text = format!(
            "some of what rocprofiler-sdk reported is left out: {misfit}; try --backend hsa"
        );
        self.recorder.notice(NoticeKind::Loss, text);
    }
}
