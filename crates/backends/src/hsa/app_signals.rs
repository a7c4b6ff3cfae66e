//! True times for an application that reads them from its own completion signals.
//!
//! Its signal moves from the dispatch to a barrier behind it, and so gets the barrier's timestamps.
//! This table remembers the dispatch's, until the signal is used for something else.

use std::sync::{Mutex, MutexGuard};

use rocm::hsa::{Agent, DispatchTime, Functions, Signal};
use rustc_hash::FxHashMap;

use crate::lock;

/// Threads use different signals, so with this many locks they seldom meet.
const STRIPES: usize = 32;
/// Signals are at least this many bytes apart.
const SIGNAL_SIZE: usize = 128;

#[derive(Clone, Copy)]
enum Times {
    /// They are in this signal of ours, which is not reused while it stands here.
    In(Signal),
    Known(DispatchTime),
}

#[derive(Default)]
pub struct AppSignals {
    stripes: [Mutex<FxHashMap<Signal, Times>>; STRIPES],
}

impl AppSignals {
    fn stripe(&self, signal: Signal) -> MutexGuard<'_, FxHashMap<Signal, Times>> {
        lock(&self.stripes[signal.0 as usize / SIGNAL_SIZE % STRIPES])
    }

    pub fn displaced(&self, theirs: Signal, ours: Signal) {
        self.stripe(theirs).insert(theirs, Times::In(ours));
    }

    /// Keeps the times, if there are any, since our signal is about to be reused.
    pub fn release(&self, theirs: Signal, ours: Signal, time: Option<DispatchTime>) {
        let mut stripe = self.stripe(theirs);
        if matches!(stripe.get(&theirs), Some(Times::In(signal)) if *signal == ours) {
            match time {
                Some(time) => stripe.insert(theirs, Times::Known(time)),
                None => stripe.remove(&theirs),
            };
        }
    }

    pub fn forget(&self, theirs: Signal) {
        self.stripe(theirs).remove(&theirs);
    }

    pub fn times(&self, hsa: &Functions, agent: Agent, theirs: Signal) -> Option<DispatchTime> {
        match *self.stripe(theirs).get(&theirs)? {
            Times::In(ours) => hsa.times(agent, ours).ok(),
            Times::Known(time) => Some(time),
        }
    }
}
