//! The collector's end of a queue's pool of signals, which saves the submitting thread from making
//! any.

use rocm::hsa::Functions;
use rtrb::Producer;

use crate::hsa::slot::PENDING;
use crate::runtime::polled_signal::PolledSignal;

/// How many signals are kept ready.
const SPARE_SIGNALS: usize = 256;

pub struct SignalPool {
    hsa: &'static Functions,
    free: Producer<PolledSignal>,
}

impl SignalPool {
    pub fn new(hsa: &'static Functions, free: Producer<PolledSignal>) -> Self {
        Self { hsa, free }
    }

    /// Takes a signal back, without its times, so that the next dispatch cannot be given them.
    ///
    /// # Safety
    /// No slot and no packet in flight refers to the signal any more.
    pub unsafe fn give_back(&mut self, signal: PolledSignal) {
        // SAFETY: the caller's promise.
        unsafe { signal.clear_ticks() };
        signal.store(self.hsa, PENDING);
        if self.free.push(signal).is_err() {
            // SAFETY: the caller's promise.
            unsafe { signal.destroy(self.hsa) };
        }
    }

    pub fn restock(&mut self) {
        let capacity = self.free.buffer().capacity();
        let spare = capacity - self.free.slots();
        for _ in spare..SPARE_SIGNALS.min(capacity / 2) {
            // If the submitting thread gets no signal either, it counts a loss.
            let Ok(signal) = PolledSignal::new(self.hsa, PENDING) else {
                break;
            };
            // The pool is at most half full.
            let _ = self.free.push(signal);
        }
    }
}
