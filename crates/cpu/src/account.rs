//! One thread's time, all of which is charged to some stack.
//!
//! Switches give its times on and off the CPU exactly. Samples, and looks at it while it is blocked, say where it was.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use shard::host::{Activity, StackId};

/// Shorter stretches off the CPU are added up, and not recorded one by one.
const BRIEF: u64 = 1_000_000;
/// A thread that has run for this many periods without a sample was where samples cannot be taken.
const UNSEEN_PERIODS: u64 = 4;
/// A truncated stack may be of a library that is not known yet, so it is looked at again.
const MOST_LOOKS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Running,
    /// Preempted, or not yet started.
    Runnable,
    Blocked,
}

/// What all accounts share.
#[derive(Clone, Copy)]
pub struct Terms {
    pub period: u64,
    pub sees_kernel: bool,
    /// Stacks of one marker each.
    pub kernel: StackId,
    pub unsampled: StackId,
    pub runnable: StackId,
}

/// An activity, its end, its weight and its stack.
pub type Charge = (Activity, u64, u64, StackId);

pub struct Account {
    terms: Terms,
    state: State,
    /// When it entered that state, and up to when its time is counted.
    entered: u64,
    counted: u64,
    /// Time on the CPU that waits for a sample.
    unsampled: u64,
    /// Looks run ahead of switches, so these may be of blocks that are still to come.
    sightings: VecDeque<(u64, StackId)>,
    looks: u32,
    /// Where it was last seen in a block, by the logarithm of that block's length.
    typical: [Option<StackId>; 64],
    brief: FxHashMap<StackId, u64>,
    pub charges: Vec<Charge>,
}

impl Account {
    pub fn new(terms: Terms, state: State, time: u64) -> Self {
        let (sightings, brief, charges) = Default::default();
        Self {
            terms,
            state,
            entered: time,
            counted: time,
            unsampled: 0,
            sightings,
            looks: 0,
            typical: [None; _],
            brief,
            charges,
        }
    }

    pub fn switch(&mut self, time: u64, state: State) {
        self.count(time);
        self.sightings.retain(|(seen, _)| *seen > self.counted);
        self.looks = if self.sightings.is_empty() { 0 } else { self.looks };
        (self.state, self.entered) = (state, self.counted);
    }

    pub fn sample(&mut self, time: u64, stack: StackId) {
        self.switch(time, State::Running);
        // Where the kernel is hidden, a sample cannot stand for time that may have been spent there.
        let weight = if self.terms.sees_kernel {
            self.unsampled
        } else {
            self.unsampled.min(self.terms.period)
        };
        self.charge_running(weight, stack);
    }

    pub fn needs_look(&self) -> bool {
        self.state == State::Blocked && self.looks < MOST_LOOKS
    }

    pub fn is_last_look(&self) -> bool {
        self.looks + 1 == MOST_LOOKS
    }

    /// The time, stack and wholeness of a look, or `None` if it saw nothing.
    pub fn looked(&mut self, sighting: Option<(u64, StackId, bool)>) {
        self.looks = if matches!(sighting, Some((.., true))) {
            MOST_LOOKS
        } else {
            self.looks.saturating_add(1)
        };
        self.sightings.extend(sighting.map(|(time, stack, _)| (time, stack)));
    }

    /// Charges all of its time so far, as at its end.
    pub fn settle(&mut self, time: u64) {
        self.count(time);
        self.charge_running(self.unsampled, self.terms.unsampled);
        let mut brief = Vec::from_iter(self.brief.drain());
        brief.sort();
        self.charges.extend(
            brief
                .into_iter()
                .map(|(stack, sum)| (Activity::BlockedBriefly, self.counted, sum, stack)),
        );
    }

    /// Charges a long block so far, so that a killed run has it.
    pub fn catch_up(&mut self, time: u64) {
        if !self.needs_look() && time.saturating_sub(self.counted) > 100 * BRIEF {
            self.count(time);
        }
    }

    fn charge_running(&mut self, weight: u64, stack: StackId) {
        self.unsampled -= weight;
        self.charges.extend((weight > 0).then_some((
            Activity::Running,
            self.counted,
            weight,
            stack,
        )));
    }

    fn count(&mut self, time: u64) {
        let elapsed = time.saturating_sub(self.counted);
        self.counted += elapsed;
        let stack = match self.state {
            State::Running => {
                self.unsampled += elapsed;
                if !self.terms.sees_kernel && self.unsampled > UNSEEN_PERIODS * self.terms.period {
                    self.charge_running(self.unsampled - 2 * self.terms.period, self.terms.kernel);
                }
                return;
            }
            State::Runnable => self.terms.runnable,
            State::Blocked => self.blocked_at(),
        };
        if elapsed >= BRIEF {
            return self.charges.push((Activity::Blocked, self.counted, elapsed, stack));
        }
        let sum = self.brief.remove(&stack).unwrap_or(0) + elapsed;
        if sum >= self.terms.period {
            self.charges.push((Activity::BlockedBriefly, self.counted, sum, stack));
        } else if sum > 0 {
            self.brief.insert(stack, sum);
        }
    }

    /// Where it was seen in this block, or else in the last one of about this length.
    ///
    /// A block is seen with a chance in proportion to its length, so the shares of stacks come out right on average.
    fn blocked_at(&mut self) -> StackId {
        let size = (self.counted - self.entered).max(1).ilog2() as usize;
        let own = self
            .sightings
            .iter()
            .rev()
            .find(|(seen, _)| (self.entered..=self.counted).contains(seen));
        self.typical[size] = own.map(|(_, stack)| *stack).or(self.typical[size]);
        let similar = [0, 1, -1, 2, -2]
            .into_iter()
            .find_map(|step| *self.typical.get(size.checked_add_signed(step)?)?);
        similar.unwrap_or(self.terms.unsampled)
    }
}

#[test]
fn charges_add_up_to_the_time_in_each_state() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let [kernel, unsampled, runnable] = [0, 1, 2].map(StackId);
        let terms =
            Terms { period: 5_000_000, sees_kernel: random.bool(), kernel, unsampled, runnable };
        let (mut account, mut time, mut is_on, mut expected) =
            (Account::new(terms, State::Running, 0), 0, true, [0, 0]);
        for _ in 0..300 {
            let step = 1 << random.u32(8..28);
            expected[usize::from(is_on)] += step;
            time += step;
            match random.u32(0..6) {
                0 => account.looked(Some((
                    time + random.u64(0..step),
                    StackId(random.u32(3..6)),
                    true,
                ))),
                1 => account.catch_up(time),
                2 => account.sample(time, StackId(6)),
                state => account.switch(
                    time,
                    [State::Running, State::Runnable, State::Blocked][state as usize - 3],
                ),
            }
            is_on = account.state == State::Running;
        }
        account.settle(time);
        let sum = |on| {
            account
                .charges
                .iter()
                .filter(|it| (it.0 == Activity::Running) == on)
                .map(|it| it.2)
                .sum::<u64>()
        };
        assert_eq!([sum(false), sum(true)], expected, "seed {seed}");
    }
}
