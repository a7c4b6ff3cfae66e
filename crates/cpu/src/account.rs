//! One thread's time, all of which is charged to some stack.
//!
//! RecordingSwitch give its times on and off the CPU exactly. Samples, and looks at it while it is blocked, say where it was.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use shard::host::{Activity, StackId};

/// Every stretch off the CPU that lasts this long is recorded with its own times.
const BRIEF: u64 = 1_000_000;
/// So are this many shorter ones of a thread, and one more for each millisecond. The rest are added up, which bounds the shard.
const FIRST_BRIEF: u64 = 200_000;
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
    /// How many brief stretches were recorded, and since when.
    timed: u64,
    timed_since: u64,
    /// The others since the last sample: each stack's sum, and the end of the last.
    brief: FxHashMap<StackId, (u64, u64)>,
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
            timed: 0,
            timed_since: time,
            brief,
            charges,
        }
    }

    pub fn switch(&mut self, time: u64, state: State) {
        self.enter(time, state, state == State::Running);
    }

    /// Unless this is the switch onto a CPU, that one was lost, and a stretch off the CPU ended at some earlier time.
    fn enter(&mut self, time: u64, state: State, is_switch_in: bool) {
        self.count(time, is_switch_in);
        self.sightings.retain(|(seen, _)| *seen > self.counted);
        self.looks = if self.sightings.is_empty() {
            0
        } else {
            self.looks
        };
        (self.state, self.entered) = (state, self.counted);
    }

    pub fn sample(&mut self, time: u64, stack: StackId) {
        self.enter(time, State::Running, false);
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
        self.sightings
            .extend(sighting.map(|(time, stack, _)| (time, stack)));
    }

    /// Charges all of its time so far, as at its end.
    pub fn settle(&mut self, time: u64) {
        self.count(time, true);
        self.charge_running(self.unsampled, self.terms.unsampled);
        (self.timed, self.timed_since) = (0, self.counted);
    }

    /// Charges a long block so far, so that a killed run has it.
    pub fn catch_up(&mut self, time: u64) {
        if !self.needs_look() && time.saturating_sub(self.counted) > 100 * BRIEF {
            self.count(time, true);
        }
    }

    fn charge_running(&mut self, weight: u64, stack: StackId) {
        let mut brief = Vec::from_iter(self.brief.drain());
        brief.sort();
        self.charges.extend(
            brief
                .into_iter()
                .map(|(stack, (sum, end))| (Activity::BlockedBriefly, end, sum, stack)),
        );
        self.unsampled -= weight;
        self.charges.extend((weight > 0).then_some((
            Activity::Running,
            self.counted,
            weight,
            stack,
        )));
    }

    fn count(&mut self, time: u64, is_exact: bool) {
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
            _ if elapsed == 0 => return,
            State::Runnable => self.terms.runnable,
            State::Blocked => self.blocked_at(),
        };
        let has_room = self.timed < FIRST_BRIEF + (self.counted - self.timed_since) / BRIEF;
        if is_exact && (elapsed >= BRIEF || has_room) {
            self.timed += u64::from(elapsed < BRIEF);
            return self
                .charges
                .push((Activity::Blocked, self.counted, elapsed, stack));
        }
        let sum = self.brief.remove(&stack).map_or(0, |(sum, _)| sum) + elapsed;
        if sum >= self.terms.period {
            self.charges
                .push((Activity::BlockedBriefly, self.counted, sum, stack));
        } else {
            self.brief.insert(stack, (sum, self.counted));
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
        let terms = Terms {
            period: 5_000_000,
            sees_kernel: random.bool(),
            kernel,
            unsampled,
            runnable,
        };
        let (mut account, mut time, mut is_on, mut expected) =
            (Account::new(terms, State::Running, 0), 0, true, [0, 0]);
        // Every other thread has had its share of brief stretches, and more.
        account.timed = seed % 2 * (u64::MAX / 2);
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

#[test]
fn brief_stretches_have_their_own_times_up_to_a_bound() {
    let [kernel, unsampled, runnable] = [0, 1, 2].map(StackId);
    let terms = Terms {
        period: 5_000_000,
        sees_kernel: true,
        kernel,
        unsampled,
        runnable,
    };
    let mut account = Account::new(terms, State::Running, 0);
    // For three seconds, it is preempted for the last 4 of every 10 microseconds.
    for end in (1..=300_000).map(|turn| turn * 10_000) {
        account.switch(end - 4000, State::Runnable);
        account.switch(end, State::Running);
    }
    account.settle(3_000_000_000);
    let of = |activity| {
        account
            .charges
            .iter()
            .filter(move |charge| charge.0 == activity)
    };
    let first = of(Activity::Blocked)
        .take(200_000)
        .map(|charge| (charge.1, charge.2));
    assert!(first.eq((1..=200_000).map(|turn| (turn * 10_000, 4000))));
    assert_eq!(of(Activity::Blocked).count(), 203_000);
    assert_eq!(
        of(Activity::BlockedBriefly)
            .map(|charge| charge.2)
            .sum::<u64>(),
        97_000 * 4000
    );
}

#[test]
fn a_stretch_whose_end_was_lost_gets_no_times() {
    let [kernel, unsampled, runnable] = [0, 1, 2].map(StackId);
    let terms = Terms {
        period: 5_000_000,
        sees_kernel: true,
        kernel,
        unsampled,
        runnable,
    };
    let mut account = Account::new(terms, State::Runnable, 0);
    account.sample(8_000_000, StackId(3));
    assert_eq!(
        account.charges,
        [(Activity::BlockedBriefly, 8_000_000, 8_000_000, runnable)]
    );
}
