//! Our place as HIP's tracer callback, and giving that place up in time.
//!
//! The callback is taken out before the first graph is launched, since HIP 7.2 crashes on a
//! finished graph while any callback is registered.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::process::panics::contained;

pub struct Registration {
    /// Where HIP keeps its one tracer callback.
    pub place: &'static AtomicUsize,
    /// The address of our callback.
    pub ours: usize,
    /// Where HIP is traced, the callback stays until a graph is launched, since other threads'
    /// first calls may yet come.
    pub stays_until_graph: bool,
    pub after_withdrawal: Box<dyn Fn() + Send + Sync>,
}

pub static REGISTRATION: OnceLock<Registration> = OnceLock::new();

thread_local! {
    static IS_IN_WRAPPER: Cell<bool> = const { Cell::new(false) };
}

/// While this lives, the thread is in a call that came through a wrapper, which the callback
/// therefore leaves alone.
pub struct InWrapper(bool);

impl InWrapper {
    #[inline]
    pub fn enter() -> Self {
        Self(IS_IN_WRAPPER.replace(true))
    }
}

impl Drop for InWrapper {
    #[inline]
    fn drop(&mut self) {
        IS_IN_WRAPPER.set(self.0);
    }
}

pub fn is_in_wrapper() -> bool {
    IS_IN_WRAPPER.get()
}

/// Takes the callback out before a wrapped call, if its time has come.
#[inline]
pub fn withdraw_if_due(launches_graph: bool) {
    if let Some(registration) = REGISTRATION.get()
        && let Registration { place, ours, .. } = *registration
        && place.load(Relaxed) == ours
        && (launches_graph || !registration.stays_until_graph)
        && place.compare_exchange(ours, 0, Relaxed, Relaxed).is_ok()
    {
        contained(&registration.after_withdrawal);
    }
}
