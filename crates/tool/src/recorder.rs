//! This process's shard, and what every backend writes into it.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Once};
use std::{env, panic, process};

use nix::time::{ClockId, clock_gettime};
use rocm::topology;
use shard::{
    Agent, Backend, DispatchId, Lane, Library, NodeId, Notice, NoticeKind, Process, Rank, Record,
    Settings, ShardWriter, Timestamp,
};

use crate::lock;

/// More than this many different notices would be noise.
const MAX_NOTICES: usize = 64;

pub struct Recorder {
    pub settings: Settings,
    pid: u32,
    shard: Arc<ShardWriter>,
    definitions: Mutex<Lane>,
    /// Lanes whose queues are gone. Ids only grow, so a later queue can carry on in them.
    idle_lanes: Mutex<Vec<Lane>>,
    notices: Mutex<BTreeSet<String>>,
    dispatches: AtomicU64,
}

/// The newest recorder, which is told of panics.
static CURRENT: AtomicPtr<Recorder> = AtomicPtr::new(null_mut());

fn nanoseconds(clock: ClockId) -> u64 {
    clock_gettime(clock).map_or(0, |time| std::time::Duration::from(time).as_nanos() as u64)
}

impl Recorder {
    /// Starts a shard, if this process runs under the launcher. The recorder is never freed.
    pub fn start(backend: Backend) -> Option<&'static Self> {
        let launch = PathBuf::from(env::var_os(shard::LAUNCH_VARIABLE)?);
        let recorder = Self::create(&launch, backend).inspect_err(|error| {
            // With no shard, this is the only way left to say so.
            let pid = process::id();
            let _ = writeln!(
                io::stderr(),
                "rocprof-rs: process {pid} is not recorded: {}: {error}",
                launch.display()
            );
        });
        let recorder = Box::leak(Box::new(recorder.ok()?));
        CURRENT.store(recorder, Ordering::Release);
        static HOOK: Once = Once::new();
        HOOK.call_once(|| panic::set_hook(Box::new(note_panic)));
        Some(recorder)
    }

    fn create(launch: &Path, backend: Backend) -> io::Result<Self> {
        let settings = Settings::read(launch)?;
        let process = Process {
            pid: process::id(),
            parent_pid: std::os::unix::process::parent_id(),
            hostname: nix::unistd::gethostname()?.to_string_lossy().into_owned(),
            rank: Rank::of_this_process(),
            program: env::current_exe().unwrap_or_default().display().to_string(),
            backend,
            started: Timestamp(nanoseconds(ClockId::CLOCK_BOOTTIME)),
            started_unix: nanoseconds(ClockId::CLOCK_REALTIME),
        };
        // The time tells apart programs that had one pid, as before and after an exec.
        let host = process.hostname.replace('/', "_");
        let name = format!("{host}-{}-{}.{}", process.pid, process.started.0, shard::EXTENSION);
        let (shard, mut definitions) = ShardWriter::create(&launch.join(name))?;
        let pid = process.pid;
        definitions.append(&Record::Process(Box::new(process)));
        let (idle_lanes, notices, dispatches) = Default::default();
        Ok(Self {
            settings,
            pid,
            shard,
            definitions: Mutex::new(definitions),
            idle_lanes,
            notices,
            dispatches,
        })
    }

    /// False in a child, which shares this memory or a copy of it but must not write the shard.
    pub fn belongs_to_this_process(&self) -> bool {
        self.pid == process::id()
    }

    pub fn define(&self, record: &Record<'_>) {
        lock(&self.definitions).append(record);
    }

    pub fn define_library(&self, name: &str, path: &Path) {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned()).display().to_string();
        self.define(&Record::Library(Library { name: name.to_owned(), path }));
    }

    pub fn define_agent(&self, agent: &topology::Agent, product_name: &str) {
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
        let mut said = lock(&self.notices);
        if said.len() < MAX_NOTICES && said.insert(text.clone()) {
            self.define(&Record::Notice(Notice { kind, text }));
        }
    }

    pub fn next_dispatch(&self) -> DispatchId {
        DispatchId(self.dispatches.fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub fn take_lane(&self) -> Lane {
        lock(&self.idle_lanes).pop().unwrap_or_else(|| self.shard.lane())
    }

    pub fn return_lane(&self, lane: Lane) {
        lock(&self.idle_lanes).push(lane);
    }

    /// Notes that the process is ending in an orderly way. Safe in a signal handler.
    pub fn finish(&self) {
        self.shard.set_finished(true);
    }
}

fn note_panic(panic: &panic::PanicHookInfo<'_>) {
    // SAFETY: recorders are never freed.
    let recorder = unsafe { CURRENT.load(Ordering::Acquire).as_ref() };
    // This thread may be the one that holds the lock.
    if let Some(Ok(mut lane)) =
        recorder.filter(|it| it.belongs_to_this_process()).map(|it| it.definitions.try_lock())
    {
        let text = format!("the tool library has a bug, and dispatches may be missing: it {panic}");
        lane.append(&Record::Notice(Notice { kind: NoticeKind::Loss, text }));
    }
}
