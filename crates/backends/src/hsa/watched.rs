//! The collector's side of a queue: its slots in flight, its pool of signals and its turn on the GPU.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rocm::hsa::{DispatchTime, Signal};
use rtrb::{Consumer, Producer};
use shard::{
    CounterValues, DispatchId, Ended, Lane, LaneSupply, NodeId, NoticeKind, Record, Timestamp,
};

use super::queue::{Admission, NO_STEPS, PENDING, Queue, Slot};
use crate::lock;
use crate::rocr::gpus::Counting;

/// Signals kept ready, so that the launching thread need not make any.
const SPARE_SIGNALS: usize = 256;
/// A counted kernel that keeps others waiting this long is named.
const LONG_TURN: Duration = Duration::from_secs(10);
const MAY_BE_WAITING: Duration = Duration::from_millis(50);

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
    slots: Consumer<Slot>,
    free_signals: Producer<Signal>,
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
        slots: Consumer<Slot>,
        free_signals: Producer<Signal>,
        queued: Arc<LaneSupply>,
    ) -> Self {
        let lane = queue.session.recorder.take_lane();
        let supplies = [queued, lane.supply()];
        let mut watched = Self {
            queue,
            slots,
            free_signals,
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
        !self.slots.is_empty()
    }

    pub fn is_released(&self) -> bool {
        self.queue.released.load(Ordering::Acquire)
    }

    /// Records what has ended, in queue order. Returns whether anything had.
    pub fn collect(&mut self, tickets: &mut u64) -> bool {
        let mut ended = false;
        // Only those there now, so that a busy queue leaves time for the others.
        for _ in 0..self.slots.slots() {
            let Some(slot) =
                self.slots.peek().ok().copied().filter(|slot| self.has_ended(slot, tickets))
            else {
                break;
            };
            self.retire(slot);
            ended = true;
        }
        if self.is_busy() || ended {
            self.restock();
        }
        ended
    }

    fn has_ended(&mut self, slot: &Slot, tickets: &mut u64) -> bool {
        let hsa = &self.queue.session.hsa;
        if matches!(slot.admission, Admission::Free | Admission::Ungated) {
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

    /// Records the first slot, which has ended, and puts its signal back in the pool.
    fn retire(&mut self, slot: Slot) {
        let session = self.queue.session;
        let time = session.hsa.times(self.queue.gpu.agent.handle, slot.signal).ok();
        if let Some((id, time)) = slot.id.zip(time) {
            self.record(id, &slot, time);
        }
        if let Some(theirs) = slot.app_signal {
            session.app_signals.release(theirs, slot.signal, time);
        }
        self.steps_done += match slot.admission {
            Admission::Free | Admission::Ungated => 0,
            Admission::Shared => 1,
            Admission::Alone(_) => 2,
        };
        self.tell_meters(slot.admission, true);
        self.turn = Turn::NotReady;
        session.hsa.store(slot.signal, PENDING);
        if self.free_signals.push(slot.signal).is_err() {
            session.hsa.destroy(slot.signal);
        }
        let _ = self.slots.pop();
    }

    /// Lets event sets know that a dispatch has ended, or never will.
    fn tell_meters(&mut self, admission: Admission, has_ended: bool) {
        match admission {
            Admission::Ungated => self.queue.gpu.meters.ungated_ended(),
            Admission::Alone(Counting { pass, sums: Some(sums), .. }) => {
                sums.add((has_ended && pass.read(&mut self.values).is_ok()).then_some(&self.values))
            }
            _ => {}
        }
    }

    fn record(&mut self, id: DispatchId, dispatch: &Slot, time: DispatchTime) {
        let [start, end] = [time.start, time.end]
            .map(|ticks| rocm::hsa::nanoseconds(ticks, self.queue.session.ticks_per_second));
        // The results are read before the next dispatch is let in, so one buffer serves the GPU.
        let counting = match dispatch.admission {
            Admission::Alone(counting) => {
                counting.pass.read(&mut self.values).ok().map(|()| counting)
            }
            _ => None,
        };
        self.lane.append(&Record::Ended(Ended {
            dispatch: id,
            start: Timestamp(start.min(end)),
            nanoseconds: end.abs_diff(start),
            counters: counting.map(|counting| CounterValues {
                layout: counting.layout.id,
                values: Cow::Borrowed(&self.values),
            }),
        }));
    }

    /// Does the allocating and the system calls that the launching thread would otherwise need.
    fn restock(&mut self) {
        self.supplies.iter().for_each(|supply| supply.restock());
        let capacity = self.free_signals.buffer().capacity();
        let spare = capacity - self.free_signals.slots();
        for _ in spare..SPARE_SIGNALS.min(capacity / 2) {
            let Ok(signal) = self.queue.session.hsa.create_polled_signal(PENDING) else { break };
            let _ = self.free_signals.push(signal);
        }
    }

    /// This queue's place in line, if it waits for the GPU.
    pub fn ticket(&self) -> Option<u64> {
        if let Turn::Ready { ticket } = self.turn { Some(ticket) } else { None }
    }

    pub fn runs_alone(&self) -> bool {
        self.slots.peek().is_ok_and(|slot| matches!(slot.admission, Admission::Alone(_)))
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
        let Ok(dispatch) = self.slots.peek() else { return };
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
        if let Ok(slot) = self.slots.peek() {
            self.queue.session.hsa.store(slot.signal, 0);
            self.turn = Turn::Running { since: Instant::now(), named: false };
        }
    }

    /// Records what ended behind a dispatch that never did, and gives back what the queue held.
    pub fn close(mut self) {
        let session = self.queue.session;
        let mut signals = vec![self.queue.steps];
        while let Ok(slot) = self.slots.peek().copied() {
            if self.has_ended(&slot, &mut 0) {
                self.retire(slot);
                continue;
            }
            let _ = self.slots.pop();
            self.tell_meters(slot.admission, false);
            if let Some(theirs) = slot.app_signal {
                session.app_signals.release(theirs, slot.signal, None);
            }
            signals.push(slot.signal);
        }
        // With work in flight, the GPU may still write to them.
        if signals.len() == 1 {
            signals.into_iter().for_each(|signal| session.hsa.destroy(signal));
        }
        if let Some(launcher) = lock(&self.queue.launcher).take() {
            launcher.dismantle(&self.queue);
        }
        session.recorder.return_lane(self.lane);
    }
}
