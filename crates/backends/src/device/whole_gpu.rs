//! A queue of our own, on which commands start, read and stop a whole GPU's counters.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rocm::aqlprofile::CounterProgram;
use rocm::hsa::{Packet, Queue};

use crate::device::claim::{LockHolder, SharedDriverLock};
use crate::device::error::DeviceError;
use crate::process::panics::lock;
use crate::runtime::gpu::Gpu;
use crate::runtime::polled_signal::PolledSignal;
use crate::runtime::rocr::Rocr;

/// A command takes microseconds, so the wait for it spins at first.
const SPIN: Duration = Duration::from_micros(100);
const NAP: Duration = Duration::from_micros(50);
/// About 10 s. Naps are counted and not timed, since the process may be suspended meanwhile.
const MOST_NAPS: u32 = 100_000;

struct CommandQueue {
    address: usize,
    completion: PolledSignal,
}

pub struct WholeGpu {
    pub rocr: &'static Rocr,
    pub gpu: &'static Gpu,
    /// `None` once a command has not come back.
    queue: Mutex<Option<CommandQueue>>,
    /// The packet after which an application queue's kernels reach the counters.
    enabling: Packet,
    /// Giving the driver's lock back disables counting on all queues. So each start of the counters
    /// begins a round, in which queues are enabled again.
    round: AtomicU64,
    driver_lock: SharedDriverLock,
}

impl WholeGpu {
    /// `pass` is any that was built for this GPU.
    pub fn new(
        rocr: &'static Rocr,
        gpu: &'static Gpu,
        pass: &CounterProgram,
    ) -> Result<Self, DeviceError> {
        // SAFETY: the pass's memory lasts as long as ROCr, which is about to be called.
        let enabling = unsafe { pass.enabling_packet() }.ok_or(DeviceError::NoEnablingCommand)?;
        // SAFETY: an agent lasts as long as its ROCr.
        let queue = unsafe { rocr.hsa.create_urgent_queue(gpu.agent.handle) };
        let queue = CommandQueue {
            address: queue.map_err(DeviceError::NoQueue)?.expose_provenance(),
            completion: PolledSignal::new(&rocr.hsa, 0).map_err(DeviceError::NoQueue)?,
        };
        Ok(Self {
            rocr,
            gpu,
            queue: Mutex::new(Some(queue)),
            enabling,
            round: AtomicU64::new(1),
            driver_lock: SharedDriverLock::default(),
        })
    }

    pub fn lock_driver(&self) -> LockHolder {
        self.driver_lock.take(self.rocr.recorder, self.gpu)
    }

    /// Has every queue enabled anew before its next packet.
    pub(super) fn begin_round(&self) {
        self.round.fetch_add(1, Ordering::Relaxed);
    }

    /// The packet that a queue needs for its kernels to be counted, unless it has had that in this
    /// round.
    ///
    /// `last_round` is the queue's own note of when it was last enabled.
    pub fn enabling_packet(&self, last_round: &mut u64) -> Option<Packet> {
        let now = self.round.load(Ordering::Relaxed);
        (std::mem::replace(last_round, now) != now).then_some(self.enabling)
    }

    /// Waits until no thread is in the midst of a command.
    pub(super) fn wait_for_command(&self) {
        drop(lock(&self.queue));
    }

    /// Runs a command, and calls `then` while ROCr cannot yet free the results.
    pub(super) fn execute<T>(
        &self,
        command: Packet,
        then: impl FnOnce() -> T,
    ) -> Result<T, DeviceError> {
        let hsa = &self.rocr.hsa;
        let mut place = lock(&self.queue);
        let began = Instant::now();
        let queue = place
            .take()
            .filter(|_| self.rocr.is_live())
            .ok_or(DeviceError::NoAnswer)?;
        queue.completion.store(hsa, 1);
        // The barrier's fences make the results visible.
        let barrier = Packet::after_all(queue.completion.handle());
        let packets = [command.with_barrier_bit(), barrier].map(Packet::with_system_fences);
        // SAFETY: the queue is ours and empty, and the lock makes this its one producer.
        unsafe { hsa.submit(queue.address as *mut Queue, packets.into_iter()) };
        let mut naps = 0;
        while self.rocr.is_live() && naps < MOST_NAPS {
            if queue.completion.load(hsa) == 0 {
                *place = Some(queue);
                return Ok(then());
            }
            if began.elapsed() < SPIN {
                thread::yield_now();
            } else {
                thread::sleep(NAP);
                naps += 1;
            }
        }
        Err(DeviceError::NoAnswer)
    }
}
