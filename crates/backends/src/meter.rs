//! What an event set has on one GPU: a group of events, counted for the whole GPU or for one thread's dispatches.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use shard::{CounterEvent, CounterLayout};

use crate::device::{Claim, DriverLock, Locked, Run};
use crate::launch::Launch;
use crate::rocr::gpus::{Counting, Gpu};
use crate::rocr::{Rocr, origins};
use crate::{hsa, lock};

const NO_THREAD: u32 = 0;
const POLL: Duration = Duration::from_micros(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Sampling,
    Intercept,
}

pub enum Fault {
    /// Something else is using the GPU's counters.
    Busy(String),
    Runtime(String),
}

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self::Runtime(cause)
    }
}

/// The values of a meter's dispatches, added up.
#[derive(Default)]
pub(crate) struct Sums {
    values: Mutex<Vec<u64>>,
    in_flight: AtomicU64,
    has_lost_one: AtomicBool,
}

impl Sums {
    /// `None` for a dispatch whose values are lost.
    pub fn add(&self, values: Option<&Vec<u64>>) {
        self.has_lost_one.fetch_or(values.is_none(), SeqCst);
        values
            .into_iter()
            .for_each(|values| accumulate(&mut lock(&self.values), values));
        self.in_flight.fetch_sub(1, SeqCst);
    }
}

fn accumulate(sums: &mut [u64], values: &[u64]) {
    sums.iter_mut()
        .zip(values)
        .for_each(|(sum, value)| *sum = sum.saturating_add(*value));
}

/// The meters that intercept, each with its thread, and the claim that they share.
#[derive(Default)]
struct Running {
    meters: Vec<(u32, &'static Counting)>,
    claim: Option<Claim>,
}

/// The meters of one GPU.
#[derive(Default)]
pub(crate) struct Users {
    running: Mutex<Running>,
    is_gating: AtomicBool,
    /// Dispatches in flight that passed no gate.
    ungated: AtomicU64,
    /// aqlprofile's buffers are never freed, so those of closed meters are used again.
    spare: Mutex<Vec<(Vec<CounterEvent>, &'static Counting)>>,
}

impl Users {
    pub fn are_gating(&self) -> bool {
        self.is_gating.load(SeqCst)
    }

    /// `None` if a thread's dispatch needs no gate. Else the events to count it with, if it has any.
    pub fn admit(&self, thread: Option<u32>) -> Option<Option<&'static Counting>> {
        // In this order, a meter that starts either sees the dispatch or is seen by it.
        self.ungated.fetch_add(1, SeqCst);
        self.are_gating().then(|| {
            self.ungated_ended();
            let running = lock(&self.running);
            let own = running
                .meters
                .iter()
                .find(|(owner, _)| Some(*owner) == thread)
                .map(|(_, counting)| *counting);
            own.iter()
                .flat_map(|counting| &counting.sums)
                .for_each(|sums| _ = sums.in_flight.fetch_add(1, SeqCst));
            own
        })
    }

    pub fn ungated_ended(&self) {
        self.ungated.fetch_sub(1, SeqCst);
    }
}

/// The indexes of the GPUs that this process can use. `None` until its runtime has started and been joined.
pub fn devices() -> Option<Vec<u32>> {
    Some(
        Rocr::current()
            .filter(|rocr| rocr.is_live())?
            .gpus()
            .ok()?
            .iter()
            .map(|gpu| gpu.node.type_index)
            .collect(),
    )
}

pub struct Meter {
    rocr: &'static Rocr,
    gpu: &'static Gpu,
    mode: Mode,
    events: Vec<CounterEvent>,
    counting: &'static Counting,
    sums: &'static Sums,
    /// While it counts the whole GPU.
    run: Option<Run>,
    /// Kept from its first start on, since changing it disturbs every kernel.
    _locked: Option<Arc<DriverLock>>,
}

impl Meter {
    pub fn open(device: u32, mode: Mode, events: Vec<CounterEvent>) -> Result<Self, Fault> {
        let rocr = Rocr::current().ok_or("the GPU runtime has not started".to_owned())?;
        let gpu = rocr
            .gpus()?
            .iter()
            .find(|gpu| gpu.node.type_index == device)
            .ok_or(format!("this process cannot use device {device}"))?;
        let is_spare = |(known, counting): &mut (_, &Counting)| {
            *known == events
                && counting
                    .sums
                    .iter()
                    .all(|sums| sums.in_flight.load(SeqCst) == 0)
        };
        let spare = lock(&gpu.meters.spare).extract_if(.., is_spare).next();
        let counting = match spare {
            Some((_, counting)) => counting,
            None => Box::leak(Box::new(Counting {
                sums: Some(Sums::default()),
                ..gpu.prepare(rocr, &events)?
            })),
        };
        if mode == Mode::Sampling {
            gpu.device(rocr, counting)?;
        }
        let sums = counting.sums.as_ref().ok_or("it has no sums".to_owned())?;
        Ok(Self {
            rocr,
            gpu,
            mode,
            events,
            counting,
            sums,
            run: None,
            _locked: None,
        })
    }

    /// What each of its values is.
    pub fn layout(&self) -> &CounterLayout {
        &self.counting.layout
    }

    fn check(&self) -> Result<(), String> {
        if self.rocr.is_live() {
            Ok(())
        } else {
            Err("the GPU runtime has shut down since the set was opened".to_owned())
        }
    }

    /// Counts from 0, for the calling thread if it intercepts.
    pub fn start(&mut self) -> Result<(), Fault> {
        self.check()?;
        let (users, device) = (&self.gpu.meters, self.gpu.node.type_index);
        let busy = |by: &str| {
            Fault::Busy(format!(
                "the counters of device {device} are in use by {by}"
            ))
        };
        if Launch::get().is_some_and(|launch| {
            !launch.request.counters.is_empty() || launch.request.device.is_some()
        }) {
            return Err(busy("rocprof-rs --pmc, which this program runs under"));
        }
        let claim = || {
            Claim::take(self.gpu)?
                .ok_or_else(|| busy("another event set or rocprof-rs, in this process or another"))
        };
        self.clear();
        if self.mode == Mode::Sampling {
            let (whole, claim) = (self.gpu.device(self.rocr, self.counting)?, claim()?);
            match whole.lock_driver() {
                Locked::ByUs(held) => self._locked = Some(held),
                Locked::ByAnother => return Err(busy("another profiler")),
                Locked::No => {}
            }
            self.run = Some(whole.start(self.counting, claim)?);
            return Ok(());
        }
        // The tool library keeps the hardware ring from overflowing with our packets, and other tools do not.
        if hsa::is_above_a_tool() && Launch::get().is_none() {
            return Err(Fault::Busy("another tool has wrapped this process's queues, so a set cannot intercept; use sampling mode".to_owned()));
        }
        let (mut running, thread) = (lock(&users.running), origins::thread_id());
        if running.meters.iter().any(|(owner, _)| *owner == thread) {
            return Err(busy("another event set of this thread"));
        }
        if running.claim.is_none() {
            running.claim = Some(claim()?);
        }
        running.meters.push((thread, self.counting));
        users.is_gating.store(true, SeqCst);
        drop(running);
        // They would be counted along with the first of ours.
        hsa::wait_until(|| users.ungated.load(SeqCst) == 0);
        Ok(())
    }

    fn clear(&self) {
        *lock(&self.sums.values) = vec![0; self.counting.pass.samples.len()];
        self.sums.has_lost_one.store(false, SeqCst);
    }

    /// What has been counted since the start or the last reset.
    pub fn read(&mut self) -> Result<Vec<u64>, String> {
        self.check()?;
        if let Some(run) = &mut self.run {
            let values = run.advance()?;
            accumulate(&mut lock(&self.sums.values), &values);
        } else if self.sums.in_flight.load(SeqCst) > 0 {
            hsa::sweep();
        }
        let lost = self
            .sums
            .has_lost_one
            .load(SeqCst)
            .then_some("a queue was destroyed with dispatches in flight");
        match lost.or(self.rocr.recorder.first_loss.get().map(String::as_str)) {
            Some(cause) => Err(format!("the values would be too low: {cause}")),
            None => Ok(lock(&self.sums.values).clone()),
        }
    }

    pub fn reset(&mut self) -> Result<(), String> {
        self.read().map(|_| self.clear())
    }

    /// Takes no more dispatches, and waits for those that it has.
    pub fn stop(&mut self) -> Result<(), String> {
        let users = &self.gpu.meters;
        let is_own = |counting: &Counting| std::ptr::eq(counting, self.counting);
        // It stays on the list as no thread's until they have ended, so that other kernels still pass a gate.
        lock(&users.running)
            .meters
            .iter_mut()
            .filter(|(_, counting)| is_own(counting))
            .for_each(|(owner, _)| *owner = NO_THREAD);
        while self.sums.in_flight.load(SeqCst) > 0 && self.rocr.is_live() {
            thread::sleep(POLL);
        }
        let mut running = lock(&users.running);
        running.meters.retain(|(_, counting)| !is_own(counting));
        if running.meters.is_empty() {
            users.is_gating.store(false, SeqCst);
            running.claim = None;
        }
        drop(running);
        let outcome = self.read().map(drop);
        self.run = None;
        outcome
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        let _ = self.stop();
        lock(&self.gpu.meters.spare).push((std::mem::take(&mut self.events), self.counting));
    }
}
