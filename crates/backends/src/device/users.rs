//! For each GPU, all that uses its counters beside the launch's dispatches.

use std::sync::{Mutex, OnceLock};

use launch::Target;
use rocm::hsa::Agent;
use shard::CounterEvent;

use crate::device::active_sets::ActiveSets;
use crate::device::error::DeviceError;
use crate::device::sampler::{Sampler, notice_failure};
use crate::device::whole_gpu::WholeGpu;
use crate::process::state::{Lifecycle, Part, Role};
use crate::runtime::counter_group::CounterGroup;
use crate::runtime::error::FollowError;
use crate::runtime::gpu::Gpu;
use crate::runtime::rocr::Rocr;

/// The users of one GPU's counters.
pub struct CounterUsers {
    pub rocr: &'static Rocr,
    pub gpu: &'static Gpu,
    pub sets: ActiveSets,
    /// aqlprofile's buffers are never freed, so the groups of closed event sets are used again.
    pub spare_groups: Mutex<Vec<(Vec<CounterEvent>, &'static CounterGroup)>>,
    whole_gpu: OnceLock<Result<WholeGpu, DeviceError>>,
    sampler: OnceLock<Option<&'static Sampler>>,
}

impl CounterUsers {
    /// What counts the whole GPU. It is made with the first group of events to be counted so.
    pub fn whole_gpu(&self, group: &CounterGroup) -> Result<&WholeGpu, DeviceError> {
        let make = || WholeGpu::new(self.rocr, self.gpu, &group.program);
        self.whole_gpu
            .get_or_init(make)
            .as_ref()
            .map_err(DeviceError::clone)
    }

    #[inline]
    pub fn whole_gpu_if_made(&self) -> Option<&WholeGpu> {
        self.whole_gpu.get()?.as_ref().ok()
    }

    /// The GPU's sampler, if the launch samples it. It is made with the GPU's first queue.
    pub fn sampler(&'static self) -> Option<&'static Sampler> {
        let sampling = self.rocr.policy.request()?.gpu_sampling.as_ref()?;
        let node = &self.gpu.node;
        let make = || {
            let target = Target::find(&sampling.targets, &node.name, node.type_index);
            let Some(events) = target.ok_or(DeviceError::UnknownCounters)?.groups.first() else {
                return Ok(None);
            };
            let group = self.rocr.prepare_group(self.gpu, events)?;
            Sampler::start(self.whole_gpu(&group)?, group, sampling.interval).map(Some)
        };
        *self.sampler.get_or_init(|| {
            make().unwrap_or_else(|cause| {
                notice_failure(self.rocr.recorder, self.gpu, &cause);
                None
            })
        })
    }
}

/// The users of each GPU of one run of ROCr.
pub struct AllCounterUsers {
    pub rocr: &'static Rocr,
    by_gpu: OnceLock<Vec<CounterUsers>>,
}

impl Lifecycle for AllCounterUsers {
    /// Takes a last sample of each GPU, and stops its counters.
    fn drain(&self) {
        if self.rocr.is_live_in_this_process() {
            let samplers = || self.known().filter_map(|users| *users.sampler.get()?);
            samplers().for_each(Sampler::ask_to_rest);
            samplers().for_each(Sampler::wait_until_resting);
        }
    }
}

// SAFETY: no other type has this role.
unsafe impl Part for AllCounterUsers {
    const ROLE: Role = Role::CounterUsers;
}

impl AllCounterUsers {
    /// To be called before `rocr` makes a queue.
    pub fn start(rocr: &'static Rocr) -> &'static Self {
        Self {
            rocr,
            by_gpu: OnceLock::new(),
        }
        .publish()
    }

    /// This finds ROCr's GPUs, unless that has been done.
    pub fn all(&self) -> Result<&[CounterUsers], FollowError> {
        let gpus = self.rocr.gpus()?;
        let users = |gpu| CounterUsers {
            rocr: self.rocr,
            gpu,
            sets: ActiveSets::default(),
            spare_groups: Mutex::default(),
            whole_gpu: OnceLock::new(),
            sampler: OnceLock::new(),
        };
        Ok(self.by_gpu.get_or_init(|| gpus.iter().map(users).collect()))
    }

    /// `None` for an agent that is no known GPU.
    pub fn of(&self, agent: Agent) -> Option<&CounterUsers> {
        self.all()
            .ok()?
            .iter()
            .find(|users| users.gpu.agent.handle == agent)
    }

    /// The users of the GPUs that have been found so far. Safe in a signal handler.
    pub fn known(&self) -> impl Iterator<Item = &CounterUsers> {
        self.by_gpu.get().into_iter().flatten()
    }

    /// Waits for our threads to let go of a ROCr that has ended.
    pub fn wait_for_commands(&self) {
        self.known()
            .filter_map(CounterUsers::whole_gpu_if_made)
            .for_each(WholeGpu::wait_for_command);
    }
}
