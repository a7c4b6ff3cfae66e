//! Copies that have not ended: recording each, then completing the application's signal.
//!
//! ROCr's event thread does that soonest. But it also runs the application's host callbacks, which may wait
//! for a copy, so a thread of ours takes over those that it leaves.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rocm::hsa::{self, DispatchTime, Signal, Status};
use rustc_hash::{FxBuildHasher, FxHashMap};
use shard::{EventKind, Timestamp};

use super::Hooked;
use super::calls::Open;
use crate::counts::Counted;
use crate::patience::Patience;
use crate::times::Checker;
use crate::{lock, threads};

const LESS_THAN: u32 = 2;
const BLOCKED: u32 = 0;
const POLL: Duration = Duration::from_millis(1);
/// After this many polls with no copy, the thread sleeps until there is one.
const IDLE_POLLS: u32 = 100;

/// For an application that asks its own signal for the times of its latest copy.
pub static TIMES: Mutex<BTreeMap<u64, DispatchTime>> = Mutex::new(BTreeMap::new());
/// By our signal, which lasts at least as long as the entry.
static ALL: Mutex<FxHashMap<u64, InFlight>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
static COUNT: AtomicUsize = AtomicUsize::new(0);
static PATIENCE: Patience = Patience::new();

pub(super) struct InFlight {
    pub hooked: &'static Hooked,
    pub open: Open,
    pub rows: Vec<EventKind<'static>>,
    pub ours: Signal,
    pub theirs: Signal,
}

impl InFlight {
    pub fn follow(self) {
        static STAND_IN: OnceLock<Option<JoinHandle<()>>> = OnceLock::new();
        let (hsa, ours) = (&self.hooked.rocr.hsa, self.ours);
        COUNT.fetch_add(1, Relaxed);
        lock(&ALL).insert(ours.0, self);
        STAND_IN
            .get_or_init(|| threads::spawn_until_done(stand_in).ok())
            .iter()
            .for_each(|it| it.thread().unpark());
        // SAFETY: `ended` is called once, by ROCr or here, and the signal lasts until then.
        unsafe {
            if (hsa.async_handler)(ours, LESS_THAN, 1, ended, ours.0 as *mut c_void)
                != Status::SUCCESS
            {
                while (hsa.signal_wait_relaxed)(ours, LESS_THAN, 1, u64::MAX, BLOCKED) >= 1 {}
                ended(0, ours.0 as *mut c_void);
            }
        }
    }

    fn complete(self) {
        let Self {
            hooked,
            open,
            rows,
            ours,
            theirs,
        } = self;
        let (rocr, mut time) = (hooked.rocr, DispatchTime::default());
        // SAFETY: our signal is live.
        let is_timed = unsafe { (rocr.hsa.copy_time)(ours, &mut time) } == Status::SUCCESS
            && time.start != 0
            && time.end != 0;
        rocr.if_live(|| {
            if is_timed {
                lock(&TIMES).insert(theirs.0, time);
            }
            let times = [time.start, time.end]
                .map(|ticks| hsa::nanoseconds(ticks, hooked.ticks_per_second));
            let measured = is_timed.then_some(times).ok_or(Counted::MissingTimes);
            let (start, duration) = Checker::default().span(rocr.recorder, open.start, measured);
            for row in rows {
                open.record(start, Timestamp(start.0 + duration), row);
            }
        });
        // SAFETY: our signal is live, and so is the application's until it has been completed.
        unsafe {
            theirs.set_ticks(ours.ticks());
            (rocr.hsa.signal_subtract)(theirs, 1);
        }
        COUNT.fetch_sub(1, Relaxed);
        PATIENCE.renew();
    }
}

unsafe extern "C" fn ended(_: i64, ours: *mut c_void) -> bool {
    let copy = lock(&ALL).remove(&(ours as u64));
    copy.into_iter().for_each(InFlight::complete);
    Hooked::current().inspect(|hooked| hooked.rocr.hsa.destroy(Signal(ours as u64)));
    false
}

fn stand_in() {
    loop {
        let mut idle = 0;
        while idle < IDLE_POLLS {
            thread::sleep(POLL);
            let mut all = lock(&ALL);
            COUNT.fetch_sub(
                all.extract_if(|_, copy| !copy.hooked.rocr.is_live())
                    .count(),
                Relaxed,
            );
            // The lock is held throughout, so that `ended` does not destroy a signal in use.
            all.extract_if(|_, copy| copy.hooked.rocr.hsa.load(copy.ours) < 1)
                .for_each(|(_, copy)| copy.complete());
            idle = if all.is_empty() { idle + 1 } else { 0 };
        }
        thread::park();
    }
}

/// Waits, for a bounded time, until the copies in flight are recorded. Safe in a signal handler.
pub fn finish() {
    if Hooked::current().is_some_and(|hooked| {
        hooked.rocr.is_live() && hooked.rocr.recorder.belongs_to_this_process()
    }) {
        PATIENCE.wait_until(|| COUNT.load(Relaxed) == 0);
    }
}
