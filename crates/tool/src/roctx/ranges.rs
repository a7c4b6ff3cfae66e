//! The ROCTx ranges that are open.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use regex_lite::Regex;

use crate::lock;
use crate::recorder::Launch;

thread_local! {
    /// How many ranges this thread has pushed, and how many of those lie in or under one that matches.
    static PUSHED: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
}

/// The started ranges that match. They belong to the whole process.
static STARTED: Mutex<Vec<u64>> = Mutex::new(Vec::new());
static HAS_STARTED: AtomicBool = AtomicBool::new(false);

fn matches(message: &[u8]) -> bool {
    static PATTERN: OnceLock<Option<Regex>> = OnceLock::new();
    let pattern = PATTERN
        .get_or_init(|| Regex::new(Launch::of_any_rank()?.request.selection.range.as_ref()?).ok());
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(&String::from_utf8_lossy(message)))
}

/// Whether this thread is inside a range that `--roctx-include` matches.
pub fn is_in_range() -> bool {
    PUSHED.get().1 > 0 || HAS_STARTED.load(Relaxed)
}

pub fn push(message: &[u8]) {
    let (all, inside) = PUSHED.get();
    PUSHED.set((all + 1, inside + u32::from(inside > 0 || matches(message))));
}

pub fn pop() {
    let (all, inside) = PUSHED.get();
    PUSHED.set((all.saturating_sub(1), inside.saturating_sub(1)));
}

pub fn start(id: u64, message: &[u8]) {
    if matches(message) {
        let mut started = lock(&STARTED);
        started.push(id);
        HAS_STARTED.store(true, Relaxed);
    }
}

pub fn stop(id: u64) {
    if HAS_STARTED.load(Relaxed) {
        let mut started = lock(&STARTED);
        started.retain(|open| *open != id);
        HAS_STARTED.store(!started.is_empty(), Relaxed);
    }
}
