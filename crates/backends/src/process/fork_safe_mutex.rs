//! A lock that a forked child may need, which no other thread may therefore hold at the fork.

use std::sync::{Mutex, MutexGuard, RwLockReadGuard};

use shard::BlockedSignals;

use crate::process::panics::lock;
use crate::process::state::hold_off_forks;

/// A mutex that is free in a forked child. A thread holds at most one of them.
///
/// The mutex's holder takes no signal, since a `fork` in the handler would wait for the very lock
/// that its thread has.
pub struct ForkSafeMutex<T>(Mutex<T>);

pub struct ForkSafeGuard<'a, T> {
    value: MutexGuard<'a, T>,
    _no_fork: RwLockReadGuard<'static, ()>,
    _no_signals: BlockedSignals,
}

impl<T> ForkSafeMutex<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> ForkSafeGuard<'_, T> {
        let no_signals = BlockedSignals::new();
        let no_fork = hold_off_forks();
        ForkSafeGuard {
            value: lock(&self.0),
            _no_fork: no_fork,
            _no_signals: no_signals,
        }
    }
}

impl<T> std::ops::Deref for ForkSafeGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> std::ops::DerefMut for ForkSafeGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
