//! One thread's time, all of which is charged to some stack.
//!
//! Context switches give the thread's times on and off the CPU exactly. Samples say where it ran,
//! and inspections through /proc say where it was blocked.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use shard::cpu::{Activity, StackId};

use crate::event::ThreadState;

/// A stretch off the CPU that is shorter than this many nanoseconds is brief. Every longer one is
/// recorded with its own times.
const BRIEF: u64 = 1_000_000;
/// This many brief stretches of a thread get their own times too, and one more for each
/// millisecond. The rest are added up, which bounds the shard's size.
const TIMED_BRIEF_STRETCHES: u64 = 200_000;
/// A thread that has run for this many periods without a sample is in the kernel, if samples cannot
/// be taken there.
const PERIODS_WITHOUT_SAMPLE: u64 = 4;
/// A truncated stack may pass through a library whose mapping has not been reported yet, so a
/// blocked thread is inspected up to this many times.
const MOST_INSPECTIONS: u32 = 4;

/// What is the same for all threads.
#[derive(Clone, Copy)]
pub struct ChargingRules {
    /// The nanoseconds on a CPU between two samples.
    pub period: u64,
    pub samples_kernel: bool,
    pub markers: MarkerStacks,
}

/// Stacks of one marker each, for time that has no real stack.
#[derive(Clone, Copy)]
pub struct MarkerStacks {
    pub kernel: StackId,
    pub unsampled: StackId,
    pub runnable: StackId,
}

#[derive(Debug, PartialEq)]
pub struct Charge {
    pub activity: Activity,
    pub end: u64,
    /// In nanoseconds, or in occurrences of a requested perf event.
    pub weight: u64,
    pub stack: StackId,
}

/// The stack at which a thread was found blocked.
pub struct Sighting {
    pub time: u64,
    pub stack: StackId,
    pub is_complete: bool,
}

pub struct ThreadTime {
    rules: ChargingRules,
    state: ThreadState,
    /// When the thread entered `state`.
    entered: u64,
    counted_until: u64,
    /// Time on the CPU that waits for the next sample's stack.
    awaiting_sample: u64,
    /// Inspections run ahead of switches, so a sighting may be of a block that is still to come.
    sightings: VecDeque<Sighting>,
    inspections: u32,
    /// The stack of the last block that was sighted, by the logarithm of the block's length.
    stack_by_length: [Option<StackId>; 64],
    /// How many brief stretches got their own times since `timed_since`.
    timed_stretches: u64,
    timed_since: u64,
    /// The other stretches since the last sample: each stack's sum, and the end of its last one.
    untimed: FxHashMap<StackId, (u64, u64)>,
    charges: Vec<Charge>,
}

impl ThreadTime {
    pub fn new(rules: ChargingRules, state: ThreadState, time: u64) -> Self {
        Self {
            rules,
            state,
            entered: time,
            counted_until: time,
            awaiting_sample: 0,
            sightings: VecDeque::new(),
            inspections: 0,
            stack_by_length: [None; _],
            timed_stretches: 0,
            timed_since: time,
            untimed: FxHashMap::default(),
            charges: Vec::new(),
        }
    }

    /// Removes the charges that were made since the last call.
    pub fn drain_charges(&mut self) -> impl Iterator<Item = Charge> {
        self.charges.drain(..)
    }

    pub fn switch(&mut self, time: u64, state: ThreadState) {
        self.enter(time, state, state == ThreadState::Running);
    }

    pub fn sample(&mut self, time: u64, stack: StackId) {
        self.enter(time, ThreadState::Running, false);
        // Where the kernel is not sampled, a sample cannot stand for time that may have passed
        // there.
        let weight = if self.rules.samples_kernel {
            self.awaiting_sample
        } else {
            self.awaiting_sample.min(self.rules.period)
        };
        self.charge_running(weight, stack);
    }

    /// Charges a sample of the `--cpu-event` with this index, which stands for no time.
    pub fn sample_event(&mut self, time: u64, stack: StackId, index: u32, period: u64) {
        self.charge(Activity::Event(index), time, period, stack);
    }

    pub fn needs_inspection(&self) -> bool {
        self.state == ThreadState::Blocked && self.inspections < MOST_INSPECTIONS
    }

    pub fn is_last_inspection(&self) -> bool {
        self.inspections + 1 == MOST_INSPECTIONS
    }

    pub fn inspected(&mut self, sighting: Option<Sighting>) {
        self.inspections = match &sighting {
            Some(sighting) if sighting.is_complete => MOST_INSPECTIONS,
            _ => self.inspections.saturating_add(1),
        };
        self.sightings.extend(sighting);
    }

    /// Charges all time up to `time`: when the thread ends, or recording is switched on or off.
    pub fn settle(&mut self, time: u64) {
        self.count(time, true);
        self.charge_running(self.awaiting_sample, self.rules.markers.unsampled);
        self.timed_stretches = 0;
        self.timed_since = self.counted_until;
    }

    /// Charges the part of a long block that has passed, so that a run that is killed has it.
    pub fn catch_up(&mut self, time: u64) {
        if !self.needs_inspection() && time.saturating_sub(self.counted_until) > 100 * BRIEF {
            self.count(time, true);
        }
    }

    /// A stretch off the CPU ends with a switch onto one. If something else ends it, that switch
    /// was lost, and the stretch ended at an unknown earlier time.
    fn enter(&mut self, time: u64, state: ThreadState, is_switch_in: bool) {
        self.count(time, is_switch_in);
        self.sightings
            .retain(|sighting| sighting.time > self.counted_until);
        if self.sightings.is_empty() {
            self.inspections = 0;
        }
        self.state = state;
        self.entered = self.counted_until;
    }

    /// Counts the time up to `time` as spent in the present state.
    fn count(&mut self, time: u64, is_end_exact: bool) {
        let elapsed = time.saturating_sub(self.counted_until);
        self.counted_until += elapsed;
        let stack = match self.state {
            ThreadState::Running => return self.count_running(elapsed),
            _ if elapsed == 0 => return,
            ThreadState::Runnable => self.rules.markers.runnable,
            ThreadState::Blocked => self.stack_of_block(),
        };
        self.count_off_cpu(elapsed, stack, is_end_exact);
    }

    fn count_running(&mut self, elapsed: u64) {
        let period = self.rules.period;
        self.awaiting_sample += elapsed;
        if !self.rules.samples_kernel && self.awaiting_sample > PERIODS_WITHOUT_SAMPLE * period {
            self.charge_running(self.awaiting_sample - 2 * period, self.rules.markers.kernel);
        }
    }

    fn count_off_cpu(&mut self, elapsed: u64, stack: StackId, is_end_exact: bool) {
        let end = self.counted_until;
        let is_brief = elapsed < BRIEF;
        let allowance = TIMED_BRIEF_STRETCHES + (end - self.timed_since) / BRIEF;
        if is_end_exact && (!is_brief || self.timed_stretches < allowance) {
            self.timed_stretches += u64::from(is_brief);
            return self.charge(Activity::Blocked, end, elapsed, stack);
        }
        let sum = self.untimed.remove(&stack).map_or(0, |(sum, _)| sum) + elapsed;
        if sum >= self.rules.period {
            self.charge(Activity::BlockedBriefly, end, sum, stack);
        } else {
            self.untimed.insert(stack, (sum, end));
        }
    }

    /// The stack that was sighted in the present block, or else in the last one of about its
    /// length.
    ///
    /// A block's chance of being sighted is in proportion to its length, so the stacks' shares come
    /// out right on average.
    fn stack_of_block(&mut self) -> StackId {
        let block = self.entered..=self.counted_until;
        let magnitude = (self.counted_until - self.entered).max(1).ilog2() as usize;
        if let Some(own) = self
            .sightings
            .iter()
            .rfind(|sighting| block.contains(&sighting.time))
        {
            self.stack_by_length[magnitude] = Some(own.stack);
        }
        [0, 1, -1, 2, -2]
            .into_iter()
            .find_map(|step| {
                *self
                    .stack_by_length
                    .get(magnitude.checked_add_signed(step)?)?
            })
            .unwrap_or(self.rules.markers.unsampled)
    }

    /// Also charges the untimed stretches, which lie within the time on the CPU.
    fn charge_running(&mut self, weight: u64, stack: StackId) {
        let mut untimed = Vec::from_iter(self.untimed.drain());
        untimed.sort();
        for (stack, (sum, end)) in untimed {
            self.charge(Activity::BlockedBriefly, end, sum, stack);
        }
        self.awaiting_sample -= weight;
        if weight > 0 {
            self.charge(Activity::Running, self.counted_until, weight, stack);
        }
    }

    fn charge(&mut self, activity: Activity, end: u64, weight: u64, stack: StackId) {
        self.charges.push(Charge {
            activity,
            end,
            weight,
            stack,
        });
    }
}

#[cfg(test)]
mod tests;
