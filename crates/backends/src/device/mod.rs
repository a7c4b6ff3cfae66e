//! Counting a whole GPU, from a queue of our own, while its kernels run as they would.

mod claim;
mod run;
pub mod sampler;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use rocm::aqlprofile::Pass;
use rocm::hsa::{Packet, Queue, Signal};

use crate::lock;
use crate::rocr::Rocr;
use crate::rocr::gpus::Gpu;
pub use claim::{Claim, DriverLock, Locked};
pub use run::Run;

/// A command takes microseconds, so the wait for it spins at first.
const SPIN: Duration = Duration::from_micros(100);
const NAP: Duration = Duration::from_micros(50);
/// About 10 s. They are counted and not timed, since the process may be suspended meanwhile.
const MOST_NAPS: u32 = 100_000;

pub struct Device {
    rocr: &'static Rocr,
    gpu: &'static Gpu,
    /// The queue's address and its signal. `None` once a command has not come back.
    line: Mutex<Option<(usize, Signal)>>,
    enabling: Packet,
    /// Whoever gives the driver's lock back disables all queues. So each start begins a round, in which they are enabled again.
    round: AtomicU64,
    driver_lock: Mutex<Weak<DriverLock>>,
}

/// Waits for our threads to let go of a ROCr that has ended.
pub fn stop() {
    let gpus = Rocr::current()
        .filter(|rocr| rocr.recorder.belongs_to_this_process())
        .into_iter()
        .flat_map(|rocr| rocr.gpus.known());
    gpus.filter_map(Gpu::made_device)
        .for_each(|device| drop(lock(&device.line)));
}

impl Device {
    pub fn new(rocr: &'static Rocr, gpu: &'static Gpu, pass: &Pass) -> Result<Self, String> {
        let enabling = pass
            .enabling_packet()
            .ok_or("aqlprofile does not enable counting on a queue in the way that is known")?;
        let made = rocr
            .hsa
            .create_urgent_queue(gpu.agent.handle)
            .and_then(|queue| Ok((queue as usize, rocr.hsa.create_polled_signal(0)?)));
        let line =
            made.map_err(|status| format!("ROCr refused a queue for the counters ({status})"))?;
        Ok(Self {
            rocr,
            gpu,
            line: Mutex::new(Some(line)),
            enabling,
            round: AtomicU64::new(1),
            driver_lock: Mutex::default(),
        })
    }

    /// The packet that a queue needs for its kernels to be counted, unless it has had it in this `round`.
    pub fn enabling(&self, round: &mut u64) -> Option<Packet> {
        let now = self.round.load(Ordering::Relaxed);
        (std::mem::replace(round, now) != now).then_some(self.enabling)
    }

    /// Runs a command, and `then` while ROCr cannot yet free the results.
    fn execute<T>(&self, command: Packet, then: impl FnOnce() -> T) -> Result<T, String> {
        let (hsa, mut line, began) = (&self.rocr.hsa, lock(&self.line), Instant::now());
        let gone = || "the GPU or its runtime does not answer".to_owned();
        let (queue, signal) = line
            .take()
            .filter(|_| self.rocr.is_live())
            .ok_or_else(gone)?;
        hsa.store(signal, 1);
        // The barrier's fences make the results visible.
        let packets =
            [command.with_barrier_bit(), Packet::after_all(signal)].map(Packet::with_system_fences);
        // SAFETY: the queue is ours and empty, and the lock makes this its one producer.
        unsafe { hsa.submit(queue as *mut Queue, packets.into_iter()) };
        let mut naps = 0;
        while self.rocr.is_live() && naps < MOST_NAPS {
            if hsa.load(signal) == 0 {
                *line = Some((queue, signal));
                return Ok(then());
            }
            if began.elapsed() < SPIN {
                thread::yield_now();
            } else {
                thread::sleep(NAP);
                naps += 1;
            }
        }
        Err(gone())
    }
}
