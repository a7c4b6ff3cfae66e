//! Timelines that are worked out by hand, and the promises of docs/cpu.md.

use shard::cpu::{Activity, StackId};

use crate::event::ThreadState::{self, Blocked, Runnable, Running};
use crate::thread_time::{ChargingRules, MarkerStacks, Sighting, ThreadTime};

const MS: u64 = 1_000_000;
const KERNEL: StackId = StackId(0);
const UNSAMPLED: StackId = StackId(1);
const RUNNABLE: StackId = StackId(2);
const WORK: StackId = StackId(3);
const SLEEP: StackId = StackId(4);

/// A thread that begins at time 0, and is sampled every 5 ms.
fn thread(state: ThreadState, samples_kernel: bool) -> ThreadTime {
    let markers = MarkerStacks {
        kernel: KERNEL,
        unsampled: UNSAMPLED,
        runnable: RUNNABLE,
    };
    let rules = ChargingRules {
        period: 5 * MS,
        samples_kernel,
        markers,
    };
    ThreadTime::new(rules, state, 0)
}

fn sighting(time: u64, stack: StackId, is_complete: bool) -> Option<Sighting> {
    Some(Sighting {
        time,
        stack,
        is_complete,
    })
}

/// Each charge's activity, end, weight and stack, with times in milliseconds.
fn charges(thread: &mut ThreadTime) -> Vec<(Activity, u64, u64, StackId)> {
    thread
        .drain_charges()
        .map(|charge| {
            (
                charge.activity,
                charge.end / MS,
                charge.weight / MS,
                charge.stack,
            )
        })
        .collect()
}

#[test]
fn a_sample_stands_for_the_time_on_the_cpu_since_the_last() {
    let mut thread = thread(Running, true);
    thread.switch(2 * MS, Runnable);
    thread.switch(9 * MS, Running);
    thread.sample(12 * MS, WORK);
    thread.settle(13 * MS);
    let expected = [
        (Activity::Blocked, 9, 7, RUNNABLE),
        (Activity::Running, 12, 5, WORK),
        (Activity::Running, 13, 1, UNSAMPLED),
    ];
    assert_eq!(charges(&mut thread), expected);
}

#[test]
fn a_long_time_without_samples_is_the_kernels_if_that_is_not_sampled() {
    let mut thread = thread(Running, false);
    thread.sample(100 * MS, WORK);
    let expected = [
        (Activity::Running, 100, 90, KERNEL),
        (Activity::Running, 100, 5, WORK),
    ];
    assert_eq!(charges(&mut thread), expected);
}

#[test]
fn a_missed_block_gets_the_stack_of_one_of_about_its_length() {
    let mut thread = thread(Blocked, true);
    thread.inspected(sighting(4 * MS, SLEEP, true));
    for end in [10, 22, 1022] {
        thread.switch(end * MS, Running);
        thread.switch(end * MS, Blocked);
    }
    let expected = [
        (Activity::Blocked, 10, 10, SLEEP),
        (Activity::Blocked, 22, 12, SLEEP),
        (Activity::Blocked, 1022, 1000, UNSAMPLED),
    ];
    assert_eq!(charges(&mut thread), expected);
}

#[test]
fn a_block_is_inspected_until_its_stack_is_complete_and_is_then_charged_as_it_goes() {
    let mut thread = thread(Blocked, true);
    thread.inspected(sighting(MS, WORK, false));
    thread.catch_up(500 * MS);
    assert!(thread.needs_inspection());
    thread.inspected(sighting(501 * MS, SLEEP, true));
    assert!(!thread.needs_inspection());
    thread.catch_up(1000 * MS);
    assert_eq!(
        charges(&mut thread),
        [(Activity::Blocked, 1000, 1000, SLEEP)]
    );
}

#[test]
fn a_stretch_whose_end_was_lost_gets_no_times() {
    let mut thread = thread(Runnable, true);
    thread.sample(8 * MS, WORK);
    assert_eq!(
        charges(&mut thread),
        [(Activity::BlockedBriefly, 8, 8, RUNNABLE)]
    );
}

#[test]
fn brief_stretches_have_their_own_times_up_to_a_bound() {
    let mut thread = thread(Running, true);
    // For three seconds, the thread is preempted for the last 4 of every 10 microseconds.
    for end in (1..=300_000).map(|turn| turn * 10_000) {
        thread.switch(end - 4000, Runnable);
        thread.switch(end, Running);
    }
    thread.settle(3000 * MS);
    let of = |activity| {
        thread
            .charges
            .iter()
            .filter(move |charge| charge.activity == activity)
    };
    let first = of(Activity::Blocked)
        .take(200_000)
        .map(|charge| (charge.end, charge.weight));
    assert!(first.eq((1..=200_000).map(|turn| (turn * 10_000, 4000))));
    assert_eq!(of(Activity::Blocked).count(), 203_000);
    let untimed: u64 = of(Activity::BlockedBriefly)
        .map(|charge| charge.weight)
        .sum();
    assert_eq!(untimed, 97_000 * 4000);
}

#[test]
fn charges_add_up_to_the_time_on_and_off_the_cpu() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut thread = thread(Running, random.bool());
        // Every other thread has used up its timed stretches.
        thread.timed_stretches = seed % 2 * (u64::MAX / 2);
        let mut time = 0;
        let mut state = Running;
        let mut expected_off_and_on = [0, 0];
        for _ in 0..300 {
            let step = 1 << random.u32(8..28);
            expected_off_and_on[usize::from(state == Running)] += step;
            time += step;
            match random.usize(0..6) {
                0 => {
                    let stack = StackId(random.u32(4..7));
                    thread.inspected(sighting(time + random.u64(0..step), stack, true));
                }
                1 => thread.catch_up(time),
                2 => {
                    state = Running;
                    thread.sample(time, WORK);
                }
                choice => {
                    state = [Running, Runnable, Blocked][choice - 3];
                    thread.switch(time, state);
                }
            }
        }
        thread.settle(time);
        let mut off_and_on = [0, 0];
        for charge in thread.drain_charges() {
            off_and_on[usize::from(charge.activity == Activity::Running)] += charge.weight;
        }
        assert_eq!(off_and_on, expected_off_and_on, "seed {seed}");
    }
}
