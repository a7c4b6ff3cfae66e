//! `--pmc-interval`: a thread for each GPU in use reads its counters.
//!
//! Of the processes that share a GPU, the first to claim it samples it. The others try at each interval, so one takes over.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use launch::Target;
use shard::{CounterValues, Interval, Lane, NoticeKind, Record, Timestamp};

use super::{Claim, Device, Locked, Run};
use crate::patience::Patience;
use crate::rocr::Rocr;
use crate::rocr::gpus::{Counting, Gpu};
use crate::{clock, lock, threads};

pub struct Sampler {
    device: &'static Device,
    counting: Counting,
    interval: u64,
    thread: OnceLock<Thread>,
    /// From a queue's first packet until the process ends. A destructor's kernel may wake it again.
    is_awake: AtomicBool,
    must_rest: AtomicBool,
    patience: Patience,
    state: Mutex<State>,
}

struct State {
    lane: Lane,
    turn: Option<Turn>,
    has_failed: bool,
}

/// This process's time as the GPU's sampler. The lock goes before the claim, so that the next one can have it.
struct Turn {
    _locked: Locked,
    run: Run,
    /// When the counters were last read, and whether recording was on then.
    since: Timestamp,
    was_recording: bool,
}

fn notice_failure(rocr: &Rocr, gpu: &Gpu, cause: &str) {
    rocr.recorder.notice(
        NoticeKind::Loss,
        format!("the counters of {} are not sampled: {cause}", gpu.node.name),
    );
}

/// Takes a last sample and stops the counters, within a bounded time. Safe in a signal handler.
pub fn finish() {
    let Some(rocr) =
        Rocr::current().filter(|rocr| rocr.is_live() && rocr.recorder.belongs_to_this_process())
    else {
        return;
    };
    let awake = || {
        rocr.gpus
            .known()
            .filter_map(|gpu| *gpu.sampler.get()?)
            .filter(|it| it.is_awake.load(Ordering::Acquire))
    };
    for sampler in awake() {
        sampler.must_rest.store(true, Ordering::Release);
        sampler.thread.get().inspect(|thread| thread.unpark());
    }
    awake().for_each(|sampler| {
        sampler
            .patience
            .wait_until(|| !sampler.must_rest.load(Ordering::Acquire))
    });
}

impl Sampler {
    /// A GPU's own, if the launch samples it. It is made with the first queue.
    pub fn of(rocr: &'static Rocr, gpu: &'static Gpu) -> Option<&'static Self> {
        let sampling = rocr.recorder.request.device.as_ref()?;
        let make = || {
            let target = Target::find(&sampling.targets, &gpu.node.name, gpu.node.type_index)
                .ok_or("the requested counters are not known for it")?;
            let Some(events) = target.groups.first() else {
                return Ok(None);
            };
            let counting = gpu.prepare(rocr, events)?;
            let device = gpu.device(rocr, &counting)?;
            let state = Mutex::new(State {
                lane: rocr.recorder.take_event_lane(),
                turn: None,
                has_failed: false,
            });
            let (thread, is_awake, must_rest, patience) = Default::default();
            let sampler: &Self = Box::leak(Box::new(Self {
                device,
                counting,
                interval: sampling.interval.max(1),
                thread,
                is_awake,
                must_rest,
                patience,
                state,
            }));
            let spawned = threads::spawn(|| sampler.run())
                .map_err(|error| format!("cannot start a thread: {error}"))?;
            sampler.thread.get_or_init(|| spawned.thread().clone());
            Ok(Some(sampler))
        };
        *gpu.sampler.get_or_init(|| {
            make()
                .inspect_err(|cause: &String| notice_failure(rocr, gpu, cause))
                .ok()
                .flatten()
        })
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
        let _ = nix::sys::prctl::set_timerslack(1000);
        let mut due = 0;
        while self.device.rocr.is_live() {
            let (must_rest, now) = (self.must_rest.load(Ordering::Acquire), clock::now().0);
            let mut state = lock(&self.state);
            if must_rest {
                self.step(&mut state, |state| self.sample(state));
                state.turn = None;
                self.is_awake.store(false, Ordering::Release);
                self.must_rest.store(false, Ordering::Release);
            }
            if !self.is_awake.load(Ordering::Acquire) {
                drop(state);
                thread::park();
                due = clock::now().0.saturating_add(self.interval);
                continue;
            }
            if due == 0 {
                due = now.saturating_add(self.interval);
            } else if now >= due {
                self.step(&mut state, |state| {
                    self.sample(state).and_then(|()| self.claim(state))
                });
                // After a delay it keeps the beat, and does not hurry to catch up.
                due += (clock::now().0 - due) / self.interval * self.interval + self.interval;
            }
            drop(state);
            thread::park_timeout(Duration::from_nanos(due.saturating_sub(clock::now().0)));
        }
    }

    fn step(&self, state: &mut State, work: impl FnOnce(&mut State) -> Result<(), String>) {
        if !state.has_failed
            && let Err(cause) = work(state)
        {
            (state.has_failed, state.turn) = (true, None);
            notice_failure(self.device.rocr, self.device.gpu, &cause);
        }
    }

    fn is_recording(&self) -> bool {
        self.device.rocr.recorder.launch.window.is_open()
    }

    fn claim(&'static self, state: &mut State) -> Result<(), String> {
        if state.turn.is_none()
            && let Some(claim) = Claim::take(self.device.gpu)?
        {
            let (_locked, run) = (
                self.device.lock_driver(),
                self.device.start(&self.counting, claim)?,
            );
            state.turn = Some(Turn {
                _locked,
                run,
                since: clock::now(),
                was_recording: self.is_recording(),
            });
        }
        Ok(())
    }

    fn sample(&self, State { lane, turn, .. }: &mut State) -> Result<(), String> {
        let Some(Turn {
            run,
            since,
            was_recording,
            ..
        }) = turn
        else {
            return Ok(());
        };
        let values = run.advance()?;
        let (start, is_recording) = (std::mem::replace(since, clock::now()), self.is_recording());
        if std::mem::replace(was_recording, is_recording) || is_recording {
            let counters = CounterValues {
                layout: self.counting.layout.id,
                values: Cow::Owned(values),
            };
            lane.append(&Record::Interval(Interval {
                node: self.device.gpu.node_id(),
                start,
                nanoseconds: since.0 - start.0,
                counters,
            }));
        }
        Ok(())
    }
}
