//! `--pmc-interval`: a thread for each GPU in use reads its counters.
//!
//! Of the processes that share a GPU, the first to claim it samples it. The others try at each
//! interval, so one takes over.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use shard::{CounterValues, Interval, Lane, Record, Timestamp, clock};

use crate::device::claim::{Claim, LockHolder};
use crate::device::error::DeviceError;
use crate::device::run::CounterRun;
use crate::device::whole_gpu::WholeGpu;
use crate::process::panics::lock;
use crate::process::progress::ProgressWait;
use crate::process::threads;
use crate::record::notice_code::NoticeCode;
use crate::record::recorder::Recorder;
use crate::runtime::counter_group::CounterGroup;
use crate::runtime::gpu::Gpu;

pub struct Sampler {
    whole_gpu: &'static WholeGpu,
    group: CounterGroup,
    interval_nanoseconds: u64,
    thread: OnceLock<Thread>,
    /// Set from a queue's first packet until the process ends. A destructor's kernel may wake the
    /// sampler again.
    is_awake: AtomicBool,
    /// Asks the thread for a last sample. The thread clears it when the counters have stopped.
    must_rest: AtomicBool,
    wait: ProgressWait,
    state: Mutex<State>,
}

struct State {
    lane: Lane,
    tenure: Option<Tenure>,
    has_failed: bool,
}

/// This process's time as the GPU's sampler.
struct Tenure {
    /// Dropped before the run's claim, so that the next process to claim the GPU can have the lock.
    _driver_lock: LockHolder,
    run: CounterRun,
    /// When the counters were last read, and whether recording was on then.
    since: Timestamp,
    was_recording: bool,
}

pub fn notice_failure(recorder: &Recorder, gpu: &Gpu, cause: &DeviceError) {
    let text = format!("the counters of {} are not sampled: {cause}", gpu.node.name);
    recorder.state_loss(NoticeCode::SamplingFailed, text);
}

impl Sampler {
    /// Starts the thread, which rests until [`Self::wake`].
    pub fn start(
        whole_gpu: &'static WholeGpu,
        group: CounterGroup,
        interval_nanoseconds: u64,
    ) -> Result<&'static Self, DeviceError> {
        let sampler: &Self = Box::leak(Box::new(Self {
            whole_gpu,
            group,
            interval_nanoseconds: interval_nanoseconds.max(1),
            thread: OnceLock::new(),
            is_awake: AtomicBool::new(false),
            must_rest: AtomicBool::new(false),
            wait: ProgressWait::new(),
            state: Mutex::new(State {
                lane: whole_gpu.rocr.recorder.take_event_lane(),
                tenure: None,
                has_failed: false,
            }),
        }));
        let spawned = threads::spawn(|| sampler.run())
            .map_err(|error| DeviceError::NoThread(Arc::new(error)))?;
        sampler.thread.get_or_init(|| spawned.thread().clone());
        Ok(sampler)
    }

    /// Asks for a last sample, after which the counters stop. Safe in a signal handler.
    pub fn ask_to_rest(&self) {
        if self.is_awake.load(Ordering::Acquire) {
            self.must_rest.store(true, Ordering::Release);
            self.thread.get().inspect(|thread| thread.unpark());
        }
    }

    /// Waits, for a bounded time, for what [`Self::ask_to_rest`] asked. Safe in a signal handler.
    pub fn wait_until_resting(&self) {
        if self.is_awake.load(Ordering::Acquire) {
            self.wait
                .wait_until(|| !self.must_rest.load(Ordering::Acquire));
        }
    }

    /// To be called before packets go to the GPU, so that the counters run by then.
    #[inline]
    pub fn wake(&'static self) {
        if !self.is_awake.load(Ordering::Acquire) {
            let mut state = lock(&self.state);
            self.step(&mut state, |state| self.claim(state));
            self.is_awake.store(true, Ordering::Release);
            self.thread.get().inspect(|thread| thread.unpark());
        }
    }

    fn run(&'static self) {
        threads::sleep_precisely();
        let mut due = 0;
        while self.whole_gpu.rocr.is_live() {
            let must_rest = self.must_rest.load(Ordering::Acquire);
            let now = clock::now().0;
            let mut state = lock(&self.state);
            if must_rest {
                self.step(&mut state, |state| self.sample(state));
                state.tenure = None;
                self.is_awake.store(false, Ordering::Release);
                self.must_rest.store(false, Ordering::Release);
            }
            if !self.is_awake.load(Ordering::Acquire) {
                drop(state);
                thread::park();
                due = clock::now().0.saturating_add(self.interval_nanoseconds);
                continue;
            }
            if due == 0 {
                due = now.saturating_add(self.interval_nanoseconds);
            } else if now >= due {
                self.step(&mut state, |state| {
                    self.sample(state).and_then(|()| self.claim(state))
                });
                due = next_due(due, clock::now().0, self.interval_nanoseconds);
            }
            drop(state);
            thread::park_timeout(Duration::from_nanos(due.saturating_sub(clock::now().0)));
        }
    }

    /// Does `work`, unless earlier work has failed. A failure is stated and ends the sampling.
    fn step(&self, state: &mut State, work: impl FnOnce(&mut State) -> Result<(), DeviceError>) {
        if !state.has_failed
            && let Err(cause) = work(state)
        {
            state.has_failed = true;
            state.tenure = None;
            notice_failure(self.whole_gpu.rocr.recorder, self.whole_gpu.gpu, &cause);
        }
    }

    fn is_recording(&self) -> bool {
        let launch = self.whole_gpu.rocr.policy.launch;
        launch.is_some_and(|launch| launch.window.is_open())
    }

    /// Starts the counters, unless they run or another process has them.
    fn claim(&'static self, state: &mut State) -> Result<(), DeviceError> {
        if state.tenure.is_none()
            && let Some(claim) = Claim::take(self.whole_gpu.gpu)?
        {
            let _driver_lock = self.whole_gpu.lock_driver();
            let run = CounterRun::start(self.whole_gpu, &self.group, claim)?;
            state.tenure = Some(Tenure {
                _driver_lock,
                run,
                since: clock::now(),
                was_recording: self.is_recording(),
            });
        }
        Ok(())
    }

    /// Reads the counters, and records the interval if recording was on at either end.
    fn sample(&self, State { lane, tenure, .. }: &mut State) -> Result<(), DeviceError> {
        let Some(Tenure {
            run,
            since,
            was_recording,
            ..
        }) = tenure
        else {
            return Ok(());
        };
        let values = run.advance()?;
        let start = std::mem::replace(since, clock::now());
        let is_recording = self.is_recording();
        if std::mem::replace(was_recording, is_recording) || is_recording {
            let counters = CounterValues {
                layout: self.group.layout.id,
                values: Cow::Owned(values),
            };
            lane.append(&Record::Interval(Interval {
                node: self.whole_gpu.gpu.node_id(),
                start,
                nanoseconds: since.0 - start.0,
                counters,
            }));
        }
        Ok(())
    }
}

/// The first time after `now` that is a whole number of intervals after `due`.
fn next_due(due: u64, now: u64, interval: u64) -> u64 {
    due + (now - due) / interval * interval + interval
}

#[test]
fn a_late_sampler_keeps_its_beat_and_does_not_catch_up() {
    assert_eq!(next_due(100, 101, 10), 110);
    assert_eq!(next_due(100, 137, 10), 140);
    assert_eq!(next_due(100, 140, 10), 150);
}
