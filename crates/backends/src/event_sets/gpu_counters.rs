//! What an event set has on one GPU: a group of events, counted for the whole GPU or for one
//! thread's dispatches.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use shard::{CounterEvent, CounterLayout};

use crate::device::claim::{Claim, DriverLock, LockHolder};
use crate::device::run::CounterRun;
use crate::device::users::{AllCounterUsers, CounterUsers};
use crate::event_sets::error::{Error, User};
use crate::hsa::backend::HsaBackend;
use crate::process::panics::lock;
use crate::process::state::Part;
use crate::process::threads::thread_id;
use crate::record::joined_launch::JoinedLaunch;
use crate::runtime::counter_group::{CounterGroup, Sums};
use crate::runtime::rocr::Rocr;

const POLL: Duration = Duration::from_micros(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// The whole GPU is counted, while its kernels run as they would.
    Sampling,
    /// The dispatches of the thread that starts the set are counted, each alone on the GPU.
    Intercept,
}

/// The indexes of the GPUs that this process can use. `None` until its runtime has started and been
/// joined.
pub fn devices() -> Option<Vec<u32>> {
    let rocr = Rocr::current().filter(|rocr| rocr.is_live())?;
    let gpus = rocr.gpus().ok()?;
    Some(gpus.iter().map(|gpu| gpu.node.type_index).collect())
}

pub struct GpuCounters {
    users: &'static CounterUsers,
    mode: Mode,
    events: Vec<CounterEvent>,
    group: &'static CounterGroup,
    /// The sums of `group`.
    sums: &'static Sums,
    /// Set while the whole GPU is counted.
    run: Option<CounterRun>,
    /// Kept from the first start on, since taking or giving back the lock disturbs every kernel.
    _driver_lock: Option<Arc<DriverLock>>,
}

impl GpuCounters {
    pub fn open(device: u32, mode: Mode, events: Vec<CounterEvent>) -> Result<Self, Error> {
        let all = AllCounterUsers::current().ok_or(Error::NotStarted)?.all()?;
        let users = all.iter().find(|users| users.gpu.node.type_index == device);
        let users = users.ok_or(Error::UnusableDevice(device))?;
        let (group, sums) = match take_spare_group(users, &events) {
            Some(spare) => spare,
            None => {
                let group = Box::leak(Box::new(users.rocr.prepare_group(users.gpu, &events)?));
                let sums: &Sums = Box::leak(Box::default());
                group.sums = Some(sums);
                (&*group, sums)
            }
        };
        if mode == Mode::Sampling {
            users.whole_gpu(group)?;
        }
        Ok(Self {
            users,
            mode,
            events,
            group,
            sums,
            run: None,
            _driver_lock: None,
        })
    }

    /// What each of the values is.
    pub fn layout(&self) -> &CounterLayout {
        &self.group.layout
    }

    /// Counts from 0. In intercept mode it counts for the calling thread.
    pub fn start(&mut self) -> Result<(), Error> {
        self.check_runtime()?;
        // This library has its own copy of the crate, so it reads the launch for itself.
        let launch = JoinedLaunch::of_this_rank().map(|launch| &launch.request);
        if launch
            .is_some_and(|request| !request.counters.is_empty() || request.gpu_sampling.is_some())
        {
            return Err(self.in_use_by(User::Launch));
        }
        self.clear();
        match self.mode {
            Mode::Sampling => self.start_sampling(),
            Mode::Intercept => self.start_intercepting(launch.is_some()),
        }
    }

    fn start_sampling(&mut self) -> Result<(), Error> {
        let whole_gpu = self.users.whole_gpu(self.group)?;
        let claim = self.claim()?;
        match whole_gpu.lock_driver() {
            LockHolder::ThisProcess(held) => self._driver_lock = Some(held),
            LockHolder::AnotherProfiler => return Err(self.in_use_by(User::Profiler)),
            LockHolder::Nobody => {}
        }
        self.run = Some(CounterRun::start(whole_gpu, self.group, claim)?);
        Ok(())
    }

    fn start_intercepting(&self, is_under_launcher: bool) -> Result<(), Error> {
        let backend = HsaBackend::of_this_process();
        // The tool library keeps the hardware ring from overflowing with our packets, and other
        // tools do not.
        if backend.is_some_and(|backend| backend.is_above_a_tool) && !is_under_launcher {
            return Err(Error::QueuesWrapped);
        }
        let sets = &self.users.sets;
        if !sets.add(thread_id(), self.group, || self.claim())? {
            return Err(self.in_use_by(User::SetOfThisThread));
        }
        // Dispatches that passed no gate would be counted along with the first of ours.
        backend.inspect(|backend| backend.wait_until(|| !sets.has_ungated_dispatches()));
        Ok(())
    }

    /// What has been counted since the start or the last reset.
    pub fn read(&mut self) -> Result<Vec<u64>, Error> {
        self.check_runtime()?;
        if let Some(run) = &mut self.run {
            self.sums.add(&run.advance()?);
        } else if self.sums.has_dispatches_in_flight() {
            HsaBackend::of_this_process().inspect(|backend| backend.wait_for_collector());
        }
        let values = self.sums.values().ok_or(Error::DispatchLost)?;
        match self.users.rocr.recorder.first_loss() {
            Some(loss) => Err(Error::Loss(loss)),
            None => Ok(values),
        }
    }

    pub fn reset(&mut self) -> Result<(), Error> {
        self.read().map(|_| self.clear())
    }

    /// Takes no more dispatches, and waits for those that have been taken.
    pub fn stop(&mut self) -> Result<(), Error> {
        self.users.sets.begin_removal(self.group);
        while self.sums.has_dispatches_in_flight() && self.users.rocr.is_live() {
            thread::sleep(POLL);
        }
        self.users.sets.remove(self.group);
        let outcome = self.read().map(drop);
        self.run = None;
        outcome
    }

    fn clear(&self) {
        self.sums.clear(self.group.program.samples.len());
    }

    fn check_runtime(&self) -> Result<(), Error> {
        self.users
            .rocr
            .is_live()
            .then_some(())
            .ok_or(Error::ShutDown)
    }

    fn claim(&self) -> Result<Claim, Error> {
        Claim::take(self.users.gpu)?.ok_or_else(|| self.in_use_by(User::Claimant))
    }

    fn in_use_by(&self, user: User) -> Error {
        Error::InUse {
            device: self.users.gpu.node.type_index,
            user,
        }
    }
}

impl Drop for GpuCounters {
    fn drop(&mut self) {
        // The error only says that the values are wrong, and no one can read those any more.
        let _ = self.stop();
        lock(&self.users.spare_groups).push((std::mem::take(&mut self.events), self.group));
    }
}

/// The group of a closed set with the same events, if none of that set's dispatches is in flight.
fn take_spare_group(
    users: &CounterUsers,
    events: &[CounterEvent],
) -> Option<(&'static CounterGroup, &'static Sums)> {
    let fits = |(known, group): &mut (Vec<CounterEvent>, &CounterGroup)| {
        known == events
            && group
                .sums
                .is_some_and(|sums| !sums.has_dispatches_in_flight())
    };
    let (_, group) = lock(&users.spare_groups).extract_if(.., fits).next()?;
    Some((group, group.sums?))
}
