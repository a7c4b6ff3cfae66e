//! The collector's side of a queue: its slots in flight, its pool of signals and its turn on the GPU.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rocm::hsa::{DispatchTime, Signal};
use rtrb::{Consumer, Producer};
use shard::{CounterValues, Ended, Lane, LaneSupply, NodeId, NoticeKind, Record};

use super::overtaken::Overtaken;
use super::queue::{Admission, NO_STEPS, PENDING, Queue, Slot};
use crate::lock;
use crate::rocr::gpus::Counting;
use crate::times::{self, Checker};

/// Signals kept ready, so that the launching thread need not make any.
const SPARE_SIGNALS: usize = 256;
/// A counted kernel that keeps others waiting this long is named.
const LONG_TURN: Duration = Duration::from_secs(10);
const MAY_BE_WAITING: Duration = Duration::from_millis(50);
/// When the first dispatch has been in flight this long, those that have overtaken it are recorded without it.
const LONG_LIVED: Duration = Duration::from_millis(50);

/// Where the first slot in flight stands, if it has a gate.
enum Turn {
    NotReady,
    /// Lower tickets go first.
    Ready {
        ticket: u64,
    },
    Running {
        since: Instant,
        named: bool,
    },
}

pub struct Watched {
    queue: Arc<Queue>,
    launched: Consumer<Slot>,
    /// Those taken from `launched`, in the queue's order.
    slots: VecDeque<Slot>,
    /// Since when the first of them has not changed.
    first_since: Option<Instant>,
    overtaken: Overtaken,
    free_signals: Producer<Signal>,
    /// The signal of the last slot, if a barrier may yet look at it. No later dispatch ends before that has.
    awaited: Option<Signal>,
    checker: Checker,
    lane: Lane,
    supplies: [Arc<LaneSupply>; 2],
    turn: Turn,
    /// The steps of the dispatches that have been recorded.
    steps_done: i64,
    values: Vec<u64>,
}

impl Watched {
    pub fn new(
        queue: Arc<Queue>,
        launched: Consumer<Slot>,
        free_signals: Producer<Signal>,
        queued: Arc<LaneSupply>,
    ) -> Self {
        let lane = queue.session.recorder.take_lane();
        let supplies = [queued, lane.supply()];
        let mut watched = Self {
            queue,
            launched,
            slots: VecDeque::new(),
            first_since: None,
            overtaken: Overtaken::default(),
            free_signals,
            awaited: None,
            checker: Checker::default(),
            lane,
            supplies,
            turn: Turn::NotReady,
            steps_done: 0,
            values: Vec::new(),
        };
        watched.restock();
        watched
    }

    pub fn node(&self) -> NodeId {
        self.queue.gpu.node_id()
    }

    pub fn is_busy(&self) -> bool {
        !self.slots.is_empty() || !self.launched.is_empty() || !self.overtaken.slots.is_empty()
    }

    pub fn is_released(&self) -> bool {
        self.queue.released.load(Ordering::Acquire)
    }

    /// Takes only the slots that are there now, so that a busy queue leaves time for the others.
    fn take_launched(&mut self) {
        if let Ok(chunk) = self.launched.read_chunk(self.launched.slots()) {
            self.slots.extend(chunk);
        }
    }

    /// Records what has ended. Returns whether anything had.
    pub fn collect(&mut self, tickets: &mut u64) -> bool {
        self.take_launched();
        let mut ended = self.collect_overtaken();
        while let Some(slot) = self
            .slots
            .front()
            .copied()
            .filter(|it| self.has_ended(it, tickets))
        {
            self.retire_first(slot);
            ended = true;
        }
        if self.slots.get(1).is_some_and(|second| second.may_overtake)
            && self.first_since.get_or_insert_with(Instant::now).elapsed() > LONG_LIVED
        {
            self.set_overtaken_aside();
        }
        if self.is_busy() || ended {
            self.restock();
        }
        ended
    }

    /// Sets aside the dispatches in front of the first one that has ended.
    fn set_overtaken_aside(&mut self) {
        self.first_since = None;
        let has_ended = |slot: &Slot| self.queue.session.hsa.load(slot.signal) < PENDING;
        let mut later = self
            .slots
            .iter()
            .skip(1)
            .take_while(|slot| slot.may_overtake);
        let Some(count) = later.position(has_ended).map(|position| position + 1) else {
            return;
        };
        // They are looked at after the later one, so those that still run have truly been overtaken.
        if self
            .slots
            .iter()
            .take(count)
            .all(|slot| !slot.has_gate() && !has_ended(slot))
        {
            self.overtaken.slots.extend(self.slots.drain(..count));
        }
    }

    fn collect_overtaken(&mut self) -> bool {
        let hsa = &self.queue.session.hsa;
        let ended: Vec<Slot> = self
            .overtaken
            .slots
            .extract_if(.., |slot| hsa.load(slot.signal) < PENDING)
            .collect();
        for slot in &ended {
            self.retire(slot, true);
            self.reuse(slot.signal);
        }
        !ended.is_empty()
    }

    fn has_ended(&mut self, slot: &Slot, tickets: &mut u64) -> bool {
        let hsa = &self.queue.session.hsa;
        if !slot.has_gate() {
            return hsa.load(slot.signal) < PENDING;
        }
        let steps = NO_STEPS - hsa.load(self.queue.steps) - self.steps_done;
        if steps >= 1 && matches!(self.turn, Turn::NotReady) {
            *tickets += 1;
            self.turn = Turn::Ready { ticket: *tickets };
        }
        // The gate left the signal at 0.
        if matches!(slot.admission, Admission::Shared) {
            hsa.load(slot.signal) < 0
        } else {
            steps >= 2
        }
    }

    /// Records the first slot, which has ended, and makes way for the next.
    fn retire_first(&mut self, slot: Slot) {
        self.retire(&slot, false);
        self.slots.pop_front();
        self.first_since = None;
        self.steps_done += match slot.admission {
            Admission::Free | Admission::Ungated => 0,
            Admission::Shared => 1,
            Admission::Alone(_) => 2,
        };
        self.turn = Turn::NotReady;
        if let Some(signal) = self.awaited.take() {
            self.reuse(signal);
        }
        match slot.is_awaited() {
            true => self.awaited = Some(slot.signal),
            false => self.reuse(slot.signal),
        }
    }

    /// Records a dispatch that has ended, and tells whoever waits for it.
    fn retire(&mut self, slot: &Slot, was_overtaken: bool) {
        let session = self.queue.session;
        let time = session
            .hsa
            .times(self.queue.gpu.agent.handle, slot.signal)
            .ok();
        self.record(slot, time, was_overtaken);
        if let Some(theirs) = slot.app_signal {
            session.app_signals.release(theirs, slot.signal, time);
        }
        self.tell_meters(slot.admission, true);
        self.queue.retired.fetch_add(1, Ordering::Release);
    }

    /// Puts a signal back in the pool, without its times, so that the next dispatch cannot be given them.
    fn reuse(&mut self, signal: Signal) {
        let hsa = &self.queue.session.hsa;
        // SAFETY: the signal is ours, and its dispatch has ended.
        unsafe { signal.set_ticks([0; 2]) };
        hsa.store(signal, PENDING);
        if self.free_signals.push(signal).is_err() {
            hsa.destroy(signal);
        }
    }

    /// Lets event sets know that a dispatch has ended, or never will.
    fn tell_meters(&mut self, admission: Admission, has_ended: bool) {
        match admission {
            Admission::Ungated => self.queue.gpu.meters.ungated_ended(),
            Admission::Alone(Counting {
                pass,
                sums: Some(sums),
                ..
            }) => {
                sums.add((has_ended && pass.read(&mut self.values).is_ok()).then_some(&self.values))
            }
            _ => {}
        }
    }

    fn record(&mut self, slot: &Slot, time: Option<DispatchTime>, was_overtaken: bool) {
        let (Some(id), session) = (slot.id, self.queue.session) else {
            return;
        };
        let nanoseconds = |ticks: u64| rocm::hsa::nanoseconds(ticks, session.ticks_per_second);
        // SAFETY: the signal is ours, and not yet reused.
        let measured = times::measured(unsafe { slot.signal.ticks() }, || {
            time.map(|time| [time.start, time.end].map(nanoseconds))
        });
        let (start, nanoseconds) = self.checker.span(session.recorder, slot.launched, measured);
        // The results are read before the next dispatch is let in, so one buffer serves the GPU.
        let counting = match slot.admission {
            Admission::Alone(counting) => {
                counting.pass.read(&mut self.values).ok().map(|()| counting)
            }
            _ => None,
        };
        let counters = counting.map(|counting| CounterValues {
            layout: counting.layout.id,
            values: Cow::Borrowed(&self.values),
        });
        let end = Record::Ended(Ended {
            dispatch: id,
            start,
            nanoseconds,
            counters,
        });
        match was_overtaken {
            true => self.overtaken.record(session.recorder, id, &end),
            false => self.lane.append(&end),
        }
    }

    /// Does the allocating and the system calls that the launching thread would otherwise need.
    fn restock(&mut self) {
        self.supplies.iter().for_each(|supply| supply.restock());
        let capacity = self.free_signals.buffer().capacity();
        let spare = capacity - self.free_signals.slots();
        for _ in spare..SPARE_SIGNALS.min(capacity / 2) {
            let Ok(signal) = self.queue.session.hsa.create_polled_signal(PENDING) else {
                break;
            };
            let _ = self.free_signals.push(signal);
        }
    }

    /// This queue's place in line, if it waits for the GPU.
    pub fn ticket(&self) -> Option<u64> {
        if let Turn::Ready { ticket } = self.turn {
            Some(ticket)
        } else {
            None
        }
    }

    pub fn runs_alone(&self) -> bool {
        self.slots
            .front()
            .is_some_and(|slot| matches!(slot.admission, Admission::Alone(_)))
    }

    /// Whether its dispatch has run so long that it may be waiting for another.
    pub fn seems_stuck(&self) -> bool {
        matches!(self.turn, Turn::Running { since, .. } if since.elapsed() > MAY_BE_WAITING)
    }

    /// Whether this queue keeps a rival with this ticket off the GPU, and names a kernel that has done so for long.
    pub fn blocks(&mut self, rival: u64, rival_runs_alone: bool, rival_may_pass: bool) -> bool {
        if !rival_runs_alone && !self.runs_alone() {
            return false;
        }
        match &mut self.turn {
            Turn::NotReady => false,
            Turn::Ready { ticket } => !rival_may_pass && *ticket < rival,
            Turn::Running { since, named } => {
                if since.elapsed() > LONG_TURN && !std::mem::replace(named, true) {
                    self.name_running_kernel();
                }
                true
            }
        }
    }

    fn name_running_kernel(&self) {
        let Some(dispatch) = self.slots.front() else {
            return;
        };
        let session = self.queue.session;
        let text = format!(
            "{} kept other kernels waiting for over {} s. Counted kernels run alone, so one that waits for \
             another on the same GPU never ends; profile such a program with --kernel-trace",
            session.kernels.symbol(dispatch.kernel),
            LONG_TURN.as_secs()
        );
        session.recorder.notice(NoticeKind::Warning, text);
    }

    /// Lets the first dispatch in flight run.
    pub fn grant(&mut self) {
        if let Some(slot) = self.slots.front() {
            self.queue.session.hsa.store(slot.signal, 0);
            self.turn = Turn::Running {
                since: Instant::now(),
                named: false,
            };
        }
    }

    /// Lets every dispatch run and forgets it, after a failure of ours. Its signal is never used again.
    pub fn open_gates(&mut self) {
        self.take_launched();
        let forgotten = self.slots.len() + std::mem::take(&mut self.overtaken.slots).len();
        for slot in self.slots.drain(..).filter(Slot::has_gate) {
            self.queue.session.hsa.store(slot.signal, 0);
        }
        self.queue
            .retired
            .fetch_add(forgotten as u64, Ordering::Release);
    }

    /// Records what ended behind a dispatch that never did, and gives back what the queue held.
    pub fn close(mut self) {
        let session = self.queue.session;
        self.take_launched();
        self.collect_overtaken();
        let mut unfinished = std::mem::take(&mut self.overtaken.slots);
        while let Some(slot) = self.slots.front().copied() {
            match self.has_ended(&slot, &mut 0) {
                true => self.retire_first(slot),
                false => unfinished.extend(self.slots.pop_front()),
            }
        }
        for slot in &unfinished {
            self.tell_meters(slot.admission, false);
            if let Some(theirs) = slot.app_signal {
                session.app_signals.release(theirs, slot.signal, None);
            }
        }
        // With work in flight, the GPU may still write to them.
        if unfinished.is_empty() {
            self.awaited
                .into_iter()
                .chain([self.queue.steps])
                .for_each(|it| session.hsa.destroy(it));
        }
        if let Some(launcher) = lock(&self.queue.launcher).take() {
            launcher.dismantle(&self.queue);
        }
        self.overtaken.return_lanes(session.recorder);
        session.recorder.return_lane(self.lane);
    }
}
