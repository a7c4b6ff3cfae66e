//! Collectives that no other kernel hides, and the rank that they wait for.

use super::finding::Finding;
use crate::metrics::Metrics;
use crate::profile::Profile;
use crate::units::{counted, duration, percent};

/// One member is to blame if it causes this many times its even share of the waiting.
const LEAST_BLAME: f64 = 1.5;

pub fn exposed(_: &Profile, run: &Metrics) -> Option<Finding> {
    let exposed = run.of_gpus(|gpu| Some(gpu.exposed_communication_ns)) as f64;
    let all = run.of_gpus(|gpu| Some(gpu.communication_ns)) as f64;
    let mut evidence = format!(
        "Collectives run for {}, and no other kernel runs beside {} of that.",
        duration(all),
        percent(exposed, all)
    );
    let waited = run.late_rank.as_ref().map(|late| late.all_waited_ns as f64);
    if let Some(waited) = waited {
        evidence += &format!(
            " {} of their time is waiting for the last rank.",
            duration(waited)
        );
    }
    let advice = if waited >= Some(all / 2.0) {
        "Bring the ranks into step first: even out their work, and their time on the host."
    } else {
        "Overlap them with computing on a stream of their own, or send fewer and larger messages."
    };
    let title = "Communication is not hidden";
    Some(Finding::new(
        "communication",
        title,
        exposed,
        evidence,
        advice,
    ))
}

pub fn late_rank(_: &Profile, run: &Metrics) -> Option<Finding> {
    let late = run.late_rank.as_ref()?;
    let even_share = late.all_waited_ns as f64 / late.members as f64;
    if (late.waited_ns as f64) < LEAST_BLAME * even_share {
        return None;
    }
    let evidence = format!(
        "It comes last to {} of {}, in which the {} for {} in all.",
        late.times_last,
        counted(late.collectives, "collective", "collectives"),
        counted(late.members - 1, "other waits", "others wait"),
        duration(late.waited_ns as f64)
    );
    let advice = match late.rank {
        Some(rank) => format!(
            "See with --rank {rank} whether it has more work, slower kernels or longer gaps than \
             the others."
        ),
        None => {
            "See whether it has more work, slower kernels or longer gaps than the others.".into()
        }
    };
    // Waiting that other kernels hide costs nothing.
    let exposed = run.of_gpus(|gpu| Some(gpu.exposed_communication_ns));
    let at_stake = late.waited_ns.min(exposed) as f64;
    let title = format!("The others wait for {}", late.name);
    Some(Finding::new(
        "late_rank",
        &title,
        at_stake,
        evidence,
        &advice,
    ))
}

#[cfg(test)]
mod tests {
    use crate::made_up::{DISPATCH, MadeUpDispatch, US, findings, report};

    /// Each step takes 1 ms on each of three ranks. Rank 1 computes for 900 us, the others for 500.
    #[test]
    fn the_rank_with_the_shortest_collectives_is_the_late_one() {
        let mut calls = Vec::new();
        for (rank, step) in (0..3).flat_map(|rank| (0..10).map(move |step| (rank, step))) {
            let work = if rank == 1 { 900 } else { 500 };
            let call = |name, start: u64, time: u64| MadeUpDispatch {
                name,
                rank,
                start: (1000 * step + start) * US,
                nanoseconds: time * US,
                ..DISPATCH
            };
            calls.extend([
                call("work", 0, work),
                call("ncclDevKernel_Generic", work, 1000 - work),
            ]);
        }
        let expected = [
            ("communication", 11_000),
            ("late_rank", 8000),
            ("imbalance", 8000),
        ];
        assert_eq!(findings(&calls), expected);
        assert_eq!(
            report(&calls).findings[1].title,
            "The others wait for rank 1"
        );
    }
}
