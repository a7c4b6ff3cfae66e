//! The collector's side of a queue: its dispatches in flight, and recording each as it ends.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rocm::hsa::DispatchTime;
use rtrb::Consumer;
use shard::{CounterValues, Ended, Lane, LaneSupply, NodeId, Record};

use crate::hsa::gate::{Contender, LONG_TURN, Turn};
use crate::hsa::interceptor::RecordedQueue;
use crate::hsa::overtaken::Overtaken;
use crate::hsa::queue::{Queue, STEPS_START};
use crate::hsa::signal_pool::SignalPool;
use crate::hsa::slot::{Admission, PENDING, Slot};
use crate::process::panics::lock;
use crate::record::notice_code::NoticeCode;
use crate::record::times::{self, TimeChecker};
use crate::runtime::counter_group::CounterGroup;
use crate::runtime::polled_signal::PolledSignal;
use crate::runtime::rocr::Rocr;

/// When the first dispatch has been in flight this long, those that have overtaken it are recorded
/// without it.
const LONG_LIVED: Duration = Duration::from_millis(50);

pub struct InFlightQueue {
    rocr: &'static Rocr,
    recorded: Arc<RecordedQueue>,
    /// From the submitting thread.
    submitted: Consumer<Slot>,
    /// The slots that have been taken from `submitted`, in the queue's order.
    slots: VecDeque<Slot>,
    /// Since when the first of `slots` has not changed.
    first_since: Option<Instant>,
    overtaken: Overtaken,
    signals: SignalPool,
    /// The signal of the last slot that ended, if a barrier may yet look at it. No later dispatch
    /// ends before that barrier has.
    awaited: Option<PolledSignal>,
    checker: TimeChecker,
    /// For the ends of dispatches.
    lane: Lane,
    /// The chunks for the submitting thread's lane, and for `lane`.
    supplies: [Arc<LaneSupply>; 2],
    turn: Turn,
    /// The steps of the dispatches that have been recorded.
    steps_done: i64,
    /// The counter values that were last read.
    values: Vec<u64>,
}

impl InFlightQueue {
    pub fn new(
        recorded: Arc<RecordedQueue>,
        submitted: Consumer<Slot>,
        signals: SignalPool,
        submitter_supply: Arc<LaneSupply>,
    ) -> Self {
        let rocr = recorded.queue.session.rocr;
        let lane = rocr.recorder.take_lane();
        let mut queue = Self {
            rocr,
            recorded,
            submitted,
            slots: VecDeque::new(),
            first_since: None,
            overtaken: Overtaken::default(),
            signals,
            awaited: None,
            checker: TimeChecker::default(),
            supplies: [submitter_supply, lane.supply()],
            lane,
            turn: Turn::NotReady,
            steps_done: 0,
            values: Vec::new(),
        };
        queue.restock();
        queue
    }

    fn queue(&self) -> &Queue {
        &self.recorded.queue
    }

    pub fn is_busy(&self) -> bool {
        !self.slots.is_empty() || !self.submitted.is_empty() || !self.overtaken.slots.is_empty()
    }

    pub fn is_released(&self) -> bool {
        self.queue().is_released.load(Ordering::Acquire)
    }

    /// Takes only the slots that are there now, so that a busy queue leaves time for the others.
    fn take_submitted(&mut self) {
        if let Ok(chunk) = self.submitted.read_chunk(self.submitted.slots()) {
            self.slots.extend(chunk);
        }
    }

    /// Records what has ended, and returns whether anything had. `tickets` counts the gates that
    /// all queues have reached.
    pub fn collect(&mut self, tickets: &mut u64) -> bool {
        self.take_submitted();
        let mut ended = self.collect_overtaken();
        while let Some(slot) = self
            .slots
            .front()
            .copied()
            .filter(|slot| self.has_ended(slot, tickets))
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
        let has_ended = |slot: &Slot| slot.signal.load(&self.rocr.hsa) < PENDING;
        let mut later = self
            .slots
            .iter()
            .skip(1)
            .take_while(|slot| slot.may_overtake);
        let Some(count) = later.position(has_ended).map(|position| position + 1) else {
            return;
        };
        // The earlier dispatches are looked at after the later one, so those that still run have
        // truly been overtaken.
        if self
            .slots
            .iter()
            .take(count)
            .all(|slot| !slot.admission.has_gate() && !has_ended(slot))
        {
            self.overtaken.slots.extend(self.slots.drain(..count));
        }
    }

    fn collect_overtaken(&mut self) -> bool {
        let hsa = &self.rocr.hsa;
        let has_ended = |slot: &mut Slot| slot.signal.load(hsa) < PENDING;
        let ended: Vec<Slot> = self.overtaken.slots.extract_if(.., has_ended).collect();
        for slot in &ended {
            self.retire(slot, true);
            // SAFETY: the dispatch has ended, and later ones of its queue before it, so no barrier
            // waits for it.
            unsafe { self.signals.give_back(slot.signal) };
        }
        !ended.is_empty()
    }

    /// Whether the first slot has ended. If it has just reached its gate, it takes a ticket.
    fn has_ended(&mut self, slot: &Slot, tickets: &mut u64) -> bool {
        let hsa = &self.rocr.hsa;
        if !slot.admission.has_gate() {
            return slot.signal.load(hsa) < PENDING;
        }
        // 0 before the gate, 1 at or past it, and 2 once the counters are read.
        let steps = STEPS_START - self.queue().steps.load(hsa) - self.steps_done;
        if steps >= 1 && matches!(self.turn, Turn::NotReady) {
            *tickets += 1;
            self.turn = Turn::Ready { ticket: *tickets };
        }
        match slot.admission {
            // Opening the gate left the signal at 0.
            Admission::Gated => slot.signal.load(hsa) < 0,
            counted => steps >= counted.steps(),
        }
    }

    /// Records the first slot, which has ended, and makes way for the next.
    fn retire_first(&mut self, slot: Slot) {
        self.retire(&slot, false);
        self.slots.pop_front();
        self.first_since = None;
        self.steps_done += slot.admission.steps();
        self.turn = Turn::NotReady;
        if let Some(signal) = self.awaited.take() {
            // SAFETY: a later dispatch has ended, so the barrier that waited for the signal has
            // too.
            unsafe { self.signals.give_back(signal) };
        }
        match slot.is_awaited() {
            true => self.awaited = Some(slot.signal),
            // SAFETY: the dispatch has ended, and no barrier waits for its signal.
            false => unsafe { self.signals.give_back(slot.signal) },
        }
    }

    /// Records a dispatch that has ended, and tells whoever waits for it.
    fn retire(&mut self, slot: &Slot, was_overtaken: bool) {
        // Without times, `record` counts a loss.
        let time = slot.signal.times(&self.rocr.hsa, self.queue().gpu).ok();
        self.record(slot, time, was_overtaken);
        if let Some(app_signal) = slot.app_signal {
            self.queue()
                .session
                .app_signals
                .release(app_signal, slot.signal, time);
        }
        self.tell_event_sets(slot.admission, true);
        self.queue().retired.fetch_add(1, Ordering::Release);
    }

    /// Reads a counted dispatch's results into `values`, and returns whether it could.
    ///
    /// This comes before the next dispatch is let in, so one result buffer serves the GPU.
    fn read_counters(&mut self, group: &CounterGroup) -> bool {
        // SAFETY: the collector is joined before ROCr frees its memory.
        let outcome = unsafe { group.program.read(&mut self.values) };
        if let Err(cause) = &outcome {
            let arch = &self.queue().gpu.node.name;
            let text = format!("some kernels on {arch} have no counters: {cause}");
            self.rocr
                .recorder
                .state_loss(NoticeCode::CountersUnavailable, text);
        }
        outcome.is_ok()
    }

    /// Lets event sets know that a dispatch has ended, or never will.
    fn tell_event_sets(&mut self, admission: Admission, has_ended: bool) {
        match admission {
            Admission::DirectBeforeSets => self.queue().sets.ungated_dispatch_ended(),
            Admission::Counted(
                group @ CounterGroup {
                    sums: Some(sums), ..
                },
            ) => {
                let has_values = has_ended && self.read_counters(group);
                sums.dispatch_ended(has_values.then_some(&self.values));
            }
            _ => {}
        }
    }

    fn record(&mut self, slot: &Slot, time: Option<DispatchTime>, was_overtaken: bool) {
        let Some(id) = slot.id else { return };
        let recorder = self.rocr.recorder;
        let rate = self.queue().session.ticks_per_second;
        let nanoseconds = |ticks: u64| rocm::hsa::nanoseconds(ticks, rate);
        let convert = || time.map(|time| [time.start, time.end].map(nanoseconds));
        let measured = times::measured(slot.signal.ticks(), convert);
        let (start, nanoseconds) = self.checker.span(recorder, slot.submitted, measured);
        let counters = match slot.admission {
            Admission::Counted(group) if self.read_counters(group) => Some(CounterValues {
                layout: group.layout.id,
                values: Cow::Borrowed(&self.values),
            }),
            _ => None,
        };
        let end = Record::Ended(Ended {
            dispatch: id,
            start,
            nanoseconds,
            counters,
        });
        match was_overtaken {
            true => self.overtaken.record(recorder, id, &end),
            false => self.lane.append(&end),
        }
    }

    /// Does the allocating and the system calls that the submitting thread would otherwise need.
    fn restock(&mut self) {
        self.supplies.iter().for_each(|supply| supply.restock());
        self.signals.restock();
    }

    /// Lets every dispatch run and forgets it, after a failure of ours. Its signal is never used
    /// again.
    pub fn open_all_gates(&mut self) {
        self.take_submitted();
        let forgotten = self.slots.len() + std::mem::take(&mut self.overtaken.slots).len();
        for slot in self
            .slots
            .drain(..)
            .filter(|slot| slot.admission.has_gate())
        {
            slot.signal.store(&self.rocr.hsa, 0);
        }
        self.queue()
            .retired
            .fetch_add(forgotten as u64, Ordering::Release);
    }

    /// Records what ended behind a dispatch that never did, and gives back what the queue held.
    pub fn close(mut self) {
        self.take_submitted();
        self.collect_overtaken();
        let mut unfinished = std::mem::take(&mut self.overtaken.slots);
        while let Some(slot) = self.slots.front().copied() {
            match self.has_ended(&slot, &mut 0) {
                true => self.retire_first(slot),
                false => unfinished.extend(self.slots.pop_front()),
            }
        }
        for slot in &unfinished {
            self.tell_event_sets(slot.admission, false);
            if let Some(app_signal) = slot.app_signal {
                self.queue()
                    .session
                    .app_signals
                    .release(app_signal, slot.signal, None);
            }
        }
        // With work in flight, the GPU may still write to the signals.
        if unfinished.is_empty() {
            for signal in self.awaited.into_iter().chain([self.queue().steps]) {
                // SAFETY: nothing is in flight, and the queue takes no more packets.
                unsafe { signal.destroy(&self.rocr.hsa) };
            }
        }
        if let Some(submitter) = lock(&self.recorded.submitter).take() {
            submitter.dismantle(self.queue());
        }
        self.overtaken.return_lanes(self.rocr.recorder);
        self.rocr.recorder.return_lane(self.lane);
    }
}

impl Contender for InFlightQueue {
    fn node(&self) -> NodeId {
        self.queue().gpu.node_id()
    }

    fn runs_alone(&self) -> bool {
        let first = self.slots.front();
        first.is_some_and(|slot| matches!(slot.admission, Admission::Counted(_)))
    }

    fn turn(&self) -> Turn {
        self.turn
    }

    fn set_turn(&mut self, turn: Turn) {
        self.turn = turn;
    }

    fn open_gate(&self) {
        if let Some(slot) = self.slots.front() {
            slot.signal.store(&self.rocr.hsa, 0);
        }
    }

    fn report_long_turn(&self) {
        let Some(dispatch) = self.slots.front() else {
            return;
        };
        let text = format!(
            "{} kept other kernels waiting for over {} s. Counted kernels run alone, so one that \
             waits for another on the same GPU never ends; profile such a program with \
             --kernel-trace",
            self.queue().session.kernels.symbol(dispatch.kernel),
            LONG_TURN.as_secs()
        );
        self.rocr.recorder.warn(NoticeCode::LongCountedKernel, text);
    }
}
