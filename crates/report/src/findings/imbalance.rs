//! A rank with much more to compute than the others.

use super::finding::Finding;
use crate::metrics::Metrics;
use crate::profile::Profile;
use crate::units::{duration, percent};

/// Of the ranks' mean.
const LEAST_EXCESS: f64 = 0.1;

pub fn find(_: &Profile, run: &Metrics) -> Option<Finding> {
    let slowest = run.ranks.iter().max_by_key(|rank| rank.compute_ns())?;
    let count = run.ranks.len() as f64;
    let mean = run
        .ranks
        .iter()
        .map(|rank| rank.compute_ns() as f64)
        .sum::<f64>()
        / count;
    let excess = slowest.compute_ns() as f64 - mean;
    if excess <= LEAST_EXCESS * mean {
        return None;
    }
    let evidence = format!(
        "Rank {} has {} of kernels that are not collectives, {} above the mean of {count} ranks.",
        slowest.rank,
        duration(slowest.compute_ns() as f64),
        percent(excess, mean)
    );
    let advice = "Spread the work more evenly. `report --rank` shows each rank's kernels.";
    let title = "Ranks are out of balance";
    Some(Finding::new(
        "imbalance",
        title,
        excess * count,
        evidence,
        advice,
    ))
}

#[cfg(test)]
mod tests {
    use crate::made_up::{DISPATCH, MadeUpDispatch, US, findings};

    #[test]
    fn the_time_that_the_other_ranks_wait_is_at_stake() {
        let run = |times: [u64; 3]| {
            let call = |(rank, time)| MadeUpDispatch {
                rank,
                nanoseconds: time * US,
                ..DISPATCH
            };
            findings(&Vec::from_iter((0..).zip(times).map(call)))
        };
        assert_eq!(run([1000, 1600, 1000]), [("imbalance", 600 + 600)]);
        assert_eq!(run([1000, 1050, 1000]), []);
    }
}
