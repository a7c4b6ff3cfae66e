//! `--collection-period`: the stretches of time in which to record.

use serde::{Deserialize, Serialize};

/// In nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Period {
    pub delay: u64,
    pub duration: u64,
    /// 0 is without end.
    pub repeats: u64,
}

/// Whether a moment lies in any of the periods, which follow each other from time 0.
pub fn is_collecting(periods: &[Period], mut elapsed: u64) -> bool {
    for Period {
        delay,
        duration,
        repeats,
    } in periods
    {
        let cycle = delay.saturating_add(*duration);
        match elapsed
            .checked_sub(cycle.saturating_mul(*repeats))
            .filter(|_| *repeats > 0)
        {
            Some(rest) => elapsed = rest,
            None => {
                return elapsed
                    .checked_rem(cycle)
                    .is_some_and(|within| within >= *delay);
            }
        }
    }
    false
}

#[test]
fn periods_follow_each_other_and_the_last_may_repeat_for_ever() {
    let periods = [
        Period {
            delay: 1,
            duration: 2,
            repeats: 2,
        },
        Period {
            delay: 3,
            duration: 1,
            repeats: 0,
        },
    ];
    let chart = |periods| {
        (0..15)
            .map(|time| {
                if is_collecting(periods, time) {
                    '#'
                } else {
                    '.'
                }
            })
            .collect::<String>()
    };
    assert_eq!(chart(&periods), ".##.##...#...#.");
    assert_eq!(chart(&periods[..1]), ".##.##.........");
}
