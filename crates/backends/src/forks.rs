//! The locks that a forked child may need, which no other thread may therefore hold at the fork.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, Once, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::threads::BlockedSignals;

/// Read while a [`Forkable`] is locked, and written during a fork.
static FORK: RwLock<()> = RwLock::new(());

thread_local! {
    static FORKING: Cell<Option<std::mem::ManuallyDrop<RwLockWriteGuard<'static, ()>>>> = const { Cell::new(None) };
}

/// A mutex that is free in a forked child. A thread holds at most one of them.
///
/// Its holder takes no signal, since a `fork` in the handler would wait for the very lock that its thread has.
pub struct Forkable<T>(Mutex<T>);

pub struct Locked<'a, T> {
    value: MutexGuard<'a, T>,
    _no_fork: RwLockReadGuard<'static, ()>,
    _no_signals: BlockedSignals,
}

impl<T> Forkable<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> Locked<'_, T> {
        extern "C" fn before() {
            FORKING.set(Some(std::mem::ManuallyDrop::new(
                FORK.write().unwrap_or_else(PoisonError::into_inner),
            )));
        }
        extern "C" fn after() {
            drop(FORKING.take().map(std::mem::ManuallyDrop::into_inner));
        }
        let no_signals = BlockedSignals::new();
        static ONCE: Once = Once::new();
        // SAFETY: the handlers only take and release a lock.
        ONCE.call_once(|| unsafe {
            libc::pthread_atfork(Some(before), Some(after), Some(after));
        });
        let no_fork = FORK.read().unwrap_or_else(PoisonError::into_inner);
        Locked {
            value: crate::lock(&self.0),
            _no_fork: no_fork,
            _no_signals: no_signals,
        }
    }
}

impl<T> std::ops::Deref for Locked<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> std::ops::DerefMut for Locked<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
