//! True times for an application that reads them from its own completion signals.
//!
//! The application's signal moves from the dispatch to a barrier behind it, and so gets the
//! barrier's timestamps. This table remembers the dispatch's times, until the signal is used for
//! something else.

use std::sync::{Mutex, MutexGuard};

use rocm::hsa::{Agent, DispatchTime, Functions, Signal};
use rustc_hash::FxHashMap;

use crate::process::panics::lock;
use crate::runtime::polled_signal::PolledSignal;

/// Threads use different signals, so with this many locks they seldom meet.
const STRIPES: usize = 32;
/// Signals are at least this many bytes apart.
const SIGNAL_SIZE: usize = 128;

#[derive(Clone, Copy)]
enum Times {
    /// The times are in this signal of ours, which is not reused while it stands here.
    In(PolledSignal),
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

    /// Notes that our signal has taken the place of the application's in a dispatch.
    pub fn displaced(&self, theirs: Signal, ours: PolledSignal) {
        self.stripe(theirs).insert(theirs, Times::In(ours));
    }

    /// Keeps the times, if there are any, since our signal is about to be reused.
    pub fn release(&self, theirs: Signal, ours: PolledSignal, time: Option<DispatchTime>) {
        let mut stripe = self.stripe(theirs);
        if matches!(stripe.get(&theirs), Some(Times::In(signal)) if *signal == ours) {
            match time {
                Some(time) => stripe.insert(theirs, Times::Known(time)),
                None => stripe.remove(&theirs),
            };
        }
    }

    /// The signal is used for something else now, or destroyed.
    pub fn forget(&self, theirs: Signal) {
        self.stripe(theirs).remove(&theirs);
    }

    /// The times of the dispatch that the application's signal was last displaced from.
    ///
    /// # Safety
    /// The agent is live.
    pub unsafe fn times(
        &self,
        hsa: &Functions,
        agent: Agent,
        theirs: Signal,
    ) -> Option<DispatchTime> {
        match *self.stripe(theirs).get(&theirs)? {
            // SAFETY: the caller's promise, and our signal is live.
            Times::In(ours) => unsafe { hsa.times(agent, ours.handle()) }.ok(),
            Times::Known(time) => Some(time),
        }
    }
}
