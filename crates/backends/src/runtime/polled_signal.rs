//! Signals of our own, which raise no interrupt.

use rocm::hsa::{DispatchTime, Functions, Signal, Status};

use crate::runtime::gpu::Gpu;

/// A signal that is live until [`Self::destroy`]. Each thread that polls one lets go of it before
/// ROCr frees its signals.
#[derive(Clone, Copy, PartialEq)]
pub struct PolledSignal(Signal);

impl PolledSignal {
    pub fn new(hsa: &Functions, value: i64) -> Result<Self, Status> {
        hsa.create_polled_signal(value).map(Self)
    }

    /// For packets to refer to.
    pub fn handle(self) -> Signal {
        self.0
    }

    pub fn load(self, hsa: &Functions) -> i64 {
        // SAFETY: the signal is live.
        unsafe { hsa.load(self.0) }
    }

    pub fn store(self, hsa: &Functions, value: i64) {
        // SAFETY: the signal is live.
        unsafe { hsa.store(self.0, value) }
    }

    /// The times of the last dispatch that completed the signal, on the system clock.
    pub fn times(self, hsa: &Functions, gpu: &Gpu) -> Result<DispatchTime, Status> {
        // SAFETY: the signal is live, and an agent lasts as long as its ROCr.
        unsafe { hsa.times(gpu.agent.handle, self.0) }
    }

    /// The last dispatch's start and end, unconverted, as the GPU left them. Both are 0 if it left
    /// none.
    pub fn ticks(self) -> [u64; 2] {
        // SAFETY: the signal is live.
        unsafe { self.0.ticks() }
    }

    /// # Safety
    /// No packet in flight completes the signal.
    pub unsafe fn clear_ticks(self) {
        // SAFETY: the caller's promise, and the signal is live.
        unsafe { self.0.set_ticks([0; 2]) }
    }

    /// # Safety
    /// No copy of this value is used again, and no packet in flight refers to the signal.
    pub unsafe fn destroy(self, hsa: &Functions) {
        // SAFETY: the caller's promise.
        unsafe { hsa.destroy(self.0) }
    }
}
