//! One run of ROCr, from its `hsa_init` to its `hsa_shut_down`.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::sync::{Mutex, OnceLock};

use rocm::aqlprofile::{self, Aqlprofile};
use rocm::hsa::{Agent, ApiTable, Functions, Loader};
use rocm::release::Release;

use crate::api::hip_discovery::HipDiscovery;
use crate::context::origins::OriginTable;
use crate::process::panics::contained;
use crate::process::state::{Lifecycle, Part, Role, RuntimeRun};
use crate::record::policy::Policy;
use crate::record::recorder::Recorder;
use crate::runtime::code_objects::CodeObjects;
use crate::runtime::cooperative::CooperativeQueues;
use crate::runtime::counted_queues::CountedQueues;
use crate::runtime::error::FollowError;
use crate::runtime::gpu::Gpu;
use crate::runtime::known_queues::KnownQueues;
use crate::runtime::watchdog::Watchdog;

pub struct Rocr {
    /// The entries that were in ROCr's tables before ours.
    pub hsa: Functions,
    pub path: PathBuf,
    pub release: &'static Release,
    pub policy: Policy,
    pub recorder: &'static Recorder,
    pub origins: OriginTable,
    pub code_objects: CodeObjects,
    pub known_queues: KnownQueues,
    pub cooperative_queues: CooperativeQueues,
    pub hip: HipDiscovery,
    pub watchdog: Watchdog,
    pub(super) counted_queues: Mutex<CountedQueues>,
    pub(super) has_met_unknown_queue: AtomicBool,
    pub(super) aqlprofile: OnceLock<Result<Aqlprofile, aqlprofile::Error>>,
    /// Calls of `hsa_init` less those of `hsa_shut_down`.
    pub(super) references: AtomicI64,
    gpus: OnceLock<Result<Vec<Gpu>, FollowError>>,
    run: RuntimeRun,
}

impl Lifecycle for Rocr {}

// SAFETY: no other type has this role.
unsafe impl Part for Rocr {
    const ROLE: Role = Role::Runtime;
}

impl Rocr {
    /// Begins a run, under the recorder's policy.
    pub(super) fn begin(
        table: &ApiTable,
        recorder: &'static Recorder,
    ) -> Result<&'static Self, FollowError> {
        let hsa = table.functions()?;
        let loader = Loader::get(&hsa).map_err(FollowError::NoLoader)?;
        let run = RuntimeRun::begin();
        let rocr = Self {
            hsa,
            path: table.runtime(),
            release: table.release(),
            policy: recorder.policy,
            recorder,
            origins: OriginTable::default(),
            code_objects: CodeObjects::new(loader),
            known_queues: KnownQueues::default(),
            cooperative_queues: CooperativeQueues::default(),
            hip: HipDiscovery::default(),
            watchdog: Watchdog::new(recorder, run),
            counted_queues: Mutex::default(),
            has_met_unknown_queue: AtomicBool::new(false),
            aqlprofile: OnceLock::new(),
            references: AtomicI64::new(1),
            gpus: OnceLock::new(),
            run,
        };
        Ok(rocr.publish())
    }

    /// False once ROCr has shut down, and in a forked child. Hooks then only pass calls on.
    #[inline]
    pub fn is_live(&self) -> bool {
        self.run.is_live()
    }

    /// False also in a child of `vfork`, for which no fork handler runs. This makes a system call.
    pub fn is_live_in_this_process(&self) -> bool {
        self.is_live() && self.recorder.belongs_to_this_process()
    }

    /// Runs our part of a hook, unless this ROCr has ended. A panic gives `None` too.
    #[inline]
    pub fn if_live<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        if self.is_live() {
            contained(work)
        } else {
            None
        }
    }

    /// The GPUs that the application can use, found at the first call.
    pub fn gpus(&self) -> Result<&[Gpu], FollowError> {
        let gpus = self.gpus.get_or_init(|| Gpu::find_all(&self.hsa));
        gpus.as_deref().map_err(FollowError::clone)
    }

    pub fn gpu(&self, handle: Agent) -> Option<&Gpu> {
        let gpus = self.gpus().ok()?;
        gpus.iter().find(|gpu| gpu.agent.handle == handle)
    }
}
