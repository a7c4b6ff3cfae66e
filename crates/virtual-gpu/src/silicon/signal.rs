//! HSA signals, as the command processor sees them.

use super::bus;
use super::gpu::Gpu;
use crate::clock;

const VALUE: u64 = 8;
const MAILBOX: u64 = 16;
const EVENT_ID: u64 = 24;
const START: u64 = 32;
const END: u64 = 40;

#[derive(Clone, Copy)]
pub struct Signal(u64);

impl Signal {
    pub fn at(handle: u64) -> Option<Self> {
        (handle != 0).then_some(Self(handle))
    }

    pub fn value(self) -> i64 {
        bus::read64(self.0 + VALUE) as i64
    }

    pub fn stamp(self, start: u64, end: u64) {
        bus::write64(self.0 + START, clock::ticks(start));
        bus::write64(self.0 + END, clock::ticks(end));
    }

    pub fn decrement(self, gpu: &Gpu) {
        self.change(gpu, |value| bus::add64(value, u64::MAX));
    }

    pub fn set(self, gpu: &Gpu, to: u64) {
        self.change(gpu, |value| bus::write64(value, to));
    }

    /// The event is read first, since the owner may free the signal as soon as it changes.
    fn change(self, gpu: &Gpu, change: impl FnOnce(u64)) {
        let event = (bus::read64(self.0 + MAILBOX) != 0).then(|| bus::read32(self.0 + EVENT_ID));
        change(self.0 + VALUE);
        if let Some(id) = event {
            let _ = gpu.events.fire(id);
        }
    }
}
