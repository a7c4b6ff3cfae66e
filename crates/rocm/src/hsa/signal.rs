//! Signals: reading and writing them, and the times that the GPU leaves in them.

use crate::declare::{constants, structs};
use crate::hsa::functions::Functions;
use crate::hsa::handles::{Agent, DispatchTime, Signal};
use crate::hsa::queue::Queue;
use crate::hsa::status::Status;

constants! {
    /// The conditions that a wait or a handler can have.
    pub const EQUAL: u32 = 0 => Hsa("HSA_SIGNAL_CONDITION_EQ");
    const NOT_EQUAL: u32 = 1 => Hsa("HSA_SIGNAL_CONDITION_NE");
    pub const LESS_THAN: u32 = 2 => Hsa("HSA_SIGNAL_CONDITION_LT");
    const AT_LEAST: u32 = 3 => Hsa("HSA_SIGNAL_CONDITION_GTE");
    /// A wait that sleeps, and does not spin.
    pub const WAIT_BLOCKED: u32 = 0 => Hsa("HSA_WAIT_STATE_BLOCKED");
    /// A signal that raises no interrupt. The 4,095 interrupt events are the application's.
    const GPU_ONLY: u64 = 1 => Hsa("HSA_AMD_SIGNAL_AMD_GPU_ONLY");
    /// The kinds of signal from this one down are the doorbells of hardware queues.
    const DOORBELL: i64 = -1 => Hsa("AMD_SIGNAL_KIND_DOORBELL");
}

structs! {
    /// What a signal's handle points to.
    struct SignalRecord: Hsa("amd_signal_t"), size AtMost {
        kind: i64 = "kind",
        _value_and_event: [u64; 3],
        /// The start and the end of the last packet that completed the signal, on the GPU's clock.
        ticks: [u64; 2]
            where "same(offsetof(amd_signal_t, start_ts), offsetof(amd_signal_t, end_ts) - 8)",
        queue: *const Queue = "queue_ptr",
    }
}

/// Whether a signal's `value` meets an `hsa_signal_condition_t` with the operand `other`.
pub fn meets_condition(value: i64, condition: u32, other: i64) -> bool {
    match condition {
        EQUAL => value == other,
        NOT_EQUAL => value != other,
        LESS_THAN => value < other,
        AT_LEAST => value >= other,
        _ => false,
    }
}

impl Signal {
    fn record(self) -> *mut SignalRecord {
        self.0 as *mut SignalRecord
    }

    /// The start and the end that the GPU left in the signal, unconverted. Both are 0 if it left
    /// none.
    ///
    /// # Safety
    /// The signal is live.
    pub unsafe fn ticks(self) -> [u64; 2] {
        // SAFETY: the caller's promise.
        unsafe { (&raw const (*self.record()).ticks).read_volatile() }
    }

    /// # Safety
    /// The signal is live, and no packet in flight completes it.
    pub unsafe fn set_ticks(self, ticks: [u64; 2]) {
        // SAFETY: the caller's promise.
        unsafe { (&raw mut (*self.record()).ticks).write_volatile(ticks) }
    }

    /// The hardware queue that this is the doorbell of. An intercept queue's doorbell is an
    /// ordinary signal.
    ///
    /// # Safety
    /// The signal is null or live.
    #[inline]
    pub unsafe fn hardware_queue(self) -> Option<*const Queue> {
        let record = self.record();
        // SAFETY: the caller's promise. Neither field changes while a signal lives.
        unsafe { (!record.is_null() && (*record).kind <= DOORBELL).then(|| (*record).queue) }
            .filter(|queue| !queue.is_null())
    }
}

impl Functions {
    /// A signal that raises no interrupt, and so must be polled.
    pub fn create_polled_signal(&self, value: i64) -> Result<Signal, Status> {
        self.create_signal_with(value, GPU_ONLY)
    }

    /// A signal that a thread can sleep on.
    pub fn create_interrupt_signal(&self, value: i64) -> Result<Signal, Status> {
        self.create_signal_with(value, 0)
    }

    fn create_signal_with(&self, value: i64, attributes: u64) -> Result<Signal, Status> {
        let mut signal = Signal::default();
        // SAFETY: there are no consumers to point to, and `signal` is valid for the write.
        unsafe { (self.signal_create)(value, 0, std::ptr::null(), attributes, &mut signal) }
            .result()?;
        Ok(signal)
    }

    /// # Safety
    /// The signal is live, and is not used again.
    pub unsafe fn destroy(&self, signal: Signal) {
        // It fails only once ROCr has shut down, and has then freed the signal itself.
        // SAFETY: the caller's promise.
        let _ = unsafe { (self.signal_destroy)(signal) };
    }

    /// # Safety
    /// The signal is live.
    pub unsafe fn load(&self, signal: Signal) -> i64 {
        // SAFETY: the caller's promise.
        unsafe { (self.signal_load)(signal) }
    }

    /// # Safety
    /// The signal is live.
    pub unsafe fn store(&self, signal: Signal, value: i64) {
        // SAFETY: the caller's promise.
        unsafe { (self.signal_store)(signal, value) }
    }

    /// The times that the GPU left in a completion signal. ROCr corrects for clock drift.
    ///
    /// # Safety
    /// The agent and the signal are live.
    pub unsafe fn times(&self, agent: Agent, signal: Signal) -> Result<DispatchTime, Status> {
        let mut time = DispatchTime::default();
        // SAFETY: the caller's promise, and `time` is valid for the write.
        unsafe { (self.dispatch_time)(agent, signal, &mut time) }.result()?;
        Ok(time)
    }
}
