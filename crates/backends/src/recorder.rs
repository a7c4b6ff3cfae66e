//! This process's shard, and what every backend writes into it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::{io, panic, process};

use launch::Request;
use rocm::topology;
use shard::{
    Agent, Backend, DispatchId, Lane, LayoutId, Library, NodeId, Notice, NoticeKind, QueueId,
    Record, ShardWriter,
};

use crate::counts::Counts;
use crate::launch::{Launch, complain};
use crate::lock;
use crate::selection::Selector;
use crate::skips::AllSkips;
use crate::trace::libraries::Untraced;

/// More than this many different notices of one kind would be noise.
const MAX_NOTICES: usize = 128;

pub struct Recorder {
    pub launch: &'static Launch,
    pub request: &'static Request,
    pub selector: Selector,
    pub counts: Counts,
    pub skips: AllSkips,
    pub untraced: Untraced,
    backend: Backend,
    pid: u32,
    shard: Arc<ShardWriter>,
    definitions: Mutex<Lane>,
    /// Lanes whose queues are gone. Ids only grow, so a later queue can carry on in them.
    idle_lanes: Mutex<Vec<Lane>>,
    idle_event_lanes: Mutex<Vec<Lane>>,
    notices: Mutex<BTreeMap<NoticeKind, BTreeSet<String>>>,
    pub first_loss: OnceLock<String>,
    dispatches: AtomicU64,
    queues: AtomicU32,
    layouts: AtomicU32,
}

/// The newest recorder, which is told of panics.
static CURRENT: AtomicPtr<Recorder> = AtomicPtr::new(null_mut());

/// What a runtime knows of a GPU beyond the topology.
pub struct Product<'a> {
    pub gpu_id: u64,
    pub name: &'a str,
    pub family_id: u32,
}

impl Recorder {
    /// Starts a shard. The recorder is never freed.
    pub fn start(launch: &'static Launch, backend: Backend) -> Option<&'static Self> {
        let created = ::launch::create_shard(&launch.folder, &launch.request, Some(backend));
        let (shard, definitions) = created
            .inspect_err(|error| complain(&launch.folder, error))
            .ok()?;
        crate::ending::adopt(&shard);
        Some(Self::new(launch, backend, shard, definitions))
    }

    /// One that only keeps its notices.
    pub fn of_guest() -> io::Result<&'static Self> {
        let shard = ShardWriter::discarding()?;
        let launch = Box::leak(Box::new(Launch::of_guest()));
        Ok(Self::new(
            launch,
            Backend::Hsa,
            Arc::clone(&shard),
            shard.lane(),
        ))
    }

    fn new(
        launch: &'static Launch,
        backend: Backend,
        shard: Arc<ShardWriter>,
        definitions: Lane,
    ) -> &'static Self {
        let (idle_lanes, idle_event_lanes, notices, first_loss, dispatches, queues, layouts) =
            Default::default();
        let recorder = Box::leak(Box::new(Self {
            launch,
            request: &launch.request,
            selector: Selector::new(&launch.request),
            counts: Counts::default(),
            skips: AllSkips::default(),
            untraced: Untraced::default(),
            backend,
            pid: process::id(),
            shard,
            definitions: Mutex::new(definitions),
            idle_lanes,
            idle_event_lanes,
            notices,
            first_loss,
            dispatches,
            queues,
            layouts,
        }));
        CURRENT.store(recorder, Ordering::Release);
        static HOOK: Once = Once::new();
        HOOK.call_once(|| panic::set_hook(Box::new(note_panic)));
        recorder
    }

    /// False in a child, which shares this memory or a copy of it but must not write the shard.
    pub fn belongs_to_this_process(&self) -> bool {
        self.pid == process::id()
    }

    pub fn define(&self, record: &Record<'_>) {
        lock(&self.definitions).append(record);
    }

    pub fn define_library(&self, name: &str, path: &Path) {
        let path = path
            .canonicalize()
            .unwrap_or_else(|_| path.to_owned())
            .display()
            .to_string();
        self.define(&Record::Library(Library {
            name: name.to_owned(),
            path,
        }));
    }

    /// Records every node of the topology, and returns them.
    pub fn define_agents(&self, products: &[Product]) -> Result<Vec<topology::Agent>, String> {
        let mut nodes = topology::read().map_err(|error| error.to_string())?;
        let own =
            |node: &topology::Agent| products.iter().find(|it| it.gpu_id == node.get("gpu_id"));
        // ROCr says nothing of a GPU that is hidden from the application, but its twins stand in.
        let models: Vec<_> = nodes
            .iter()
            .filter_map(|node| Some((node.get("device_id"), own(node)?)))
            .collect();
        for node in &mut nodes {
            let twin = models
                .iter()
                .find(|(device, _)| *device == node.get("device_id"))
                .map(|(_, it)| *it);
            let product = own(node).or(twin).filter(|_| node.is_gpu);
            node.properties
                .extend(product.map(|it| ("family_id".to_owned(), it.family_id.into())));
            let unnamed = if node.is_gpu { "" } else { &node.name };
            self.define_agent(node, product.map_or(unnamed, |it| it.name));
        }
        Ok(nodes)
    }

    fn define_agent(&self, agent: &topology::Agent, product_name: &str) {
        self.define(&Record::Agent(Box::new(Agent {
            node: NodeId(agent.node),
            logical_node: agent.logical_node,
            type_index: agent.type_index,
            is_gpu: agent.is_gpu,
            name: agent.name.clone(),
            product_name: product_name.to_owned(),
            model_name: agent.model_name.clone(),
            pci_address: agent.pci_address(),
            properties: agent.properties.clone(),
        })));
    }

    /// Leaves a message for the launcher, once.
    pub fn notice(&self, kind: NoticeKind, text: String) {
        if kind == NoticeKind::Loss {
            self.first_loss.get_or_init(|| text.clone());
        }
        let mut notices = lock(&self.notices);
        let said = notices.entry(kind).or_default();
        if said.len() < MAX_NOTICES && said.insert(text.clone()) {
            self.define(&Record::Notice(Notice {
                code: String::new(),
                kind,
                text,
            }));
        }
    }

    /// What to try when this backend cannot follow the runtime.
    pub fn other_backend_advice(&self) -> &'static str {
        match self.backend {
            _ if self.launch.is_guest => "a newer rocprof-rs may know it",
            Backend::Hsa => "try --backend sdk, or a newer rocprof-rs",
            Backend::Sdk => "try --backend hsa, or a newer rocprof-rs",
        }
    }

    pub fn notice_no_counters(&self, arch: &str, cause: &str) {
        self.notice(
            NoticeKind::NoCounters,
            format!("kernels on {arch} were traced without counters: {cause}"),
        );
    }

    pub fn next_dispatch(&self) -> DispatchId {
        DispatchId(self.dispatches.fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub fn next_layout(&self) -> LayoutId {
        LayoutId(self.layouts.fetch_add(1, Ordering::Relaxed))
    }

    /// The groups of events to count on a GPU. With none, it is only traced.
    pub fn groups(&self, gpu: &topology::Agent) -> &'static [Vec<shard::CounterEvent>] {
        let target = self.request.target(&gpu.name, gpu.type_index);
        if target.is_none() && !self.request.counters.is_empty() {
            self.notice_no_counters(&gpu.name, "the requested counters are not known for it");
        }
        target.map_or(&[], |target| &target.groups)
    }

    pub fn next_queue(&self) -> QueueId {
        QueueId(self.queues.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// A lane for dispatches that have no id yet.
    pub fn take_lane(&self) -> Lane {
        lock(&self.idle_lanes)
            .pop()
            .unwrap_or_else(|| self.new_lane())
    }

    /// An empty lane, which takes any id.
    pub fn new_lane(&self) -> Lane {
        self.shard.lane()
    }

    pub fn return_lane(&self, lane: Lane) {
        lock(&self.idle_lanes).push(lane);
    }

    pub fn take_event_lane(&self) -> Lane {
        lock(&self.idle_event_lanes)
            .pop()
            .unwrap_or_else(|| self.shard.event_lane())
    }

    pub fn return_event_lane(&self, lane: Lane) {
        lock(&self.idle_event_lanes).push(lane);
    }
}

fn note_panic(panic: &panic::PanicHookInfo<'_>) {
    // SAFETY: recorders are never freed.
    let recorder = unsafe { CURRENT.load(Ordering::Acquire).as_ref() };
    static IS_NOTED: AtomicBool = AtomicBool::new(false);
    // This thread may be the one that holds the lock.
    if let Some(Ok(mut lane)) = recorder
        .filter(|it| it.belongs_to_this_process())
        .map(|it| it.definitions.try_lock())
        && !IS_NOTED.swap(true, Ordering::Relaxed)
    {
        let text = format!("the tool library has a bug, and dispatches may be missing: it {panic}");
        lane.append(&Record::Notice(Notice {
            code: String::new(),
            kind: NoticeKind::Loss,
            text,
        }));
    }
}
