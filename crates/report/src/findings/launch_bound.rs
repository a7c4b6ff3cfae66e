//! GPUs that spend much of their time in short gaps between kernels, or in tiny kernels.

use super::finding::Finding;
use crate::metrics::{Metrics, SHORT_GAP, TINY_KERNEL};
use crate::profile::Profile;
use crate::units::{counted, duration};

const FEWEST_GAPS: u64 = 5;
const FEWEST_TINY_KERNELS: u64 = 10;
/// Of a GPU's time in short gaps and in kernels together.
const LEAST_SHARE: f64 = 0.1;

pub fn find(profile: &Profile, run: &Metrics) -> Option<Finding> {
    gaps(profile, run).or_else(|| tiny_kernels(profile, run))
}

fn gaps(profile: &Profile, run: &Metrics) -> Option<Finding> {
    let mut count = 0;
    let mut gap_time = 0.0;
    let mut busy = 0.0;
    for gpu in &run.gpus {
        let gaps = gpu.gaps.as_ref()?.launching;
        let [time, own_busy] = [gaps.total_ns, gpu.busy_ns].map(|time| time as f64);
        if gaps.gaps >= FEWEST_GAPS && time >= LEAST_SHARE * (time + own_busy) {
            count += gaps.gaps;
            gap_time += time;
            busy += own_busy;
        }
    }
    let mut evidence = format!(
        "{} of under {} us add up to {}, beside {} of kernels. Tracing adds a little to each.",
        counted(count, "gap", "gaps"),
        SHORT_GAP / 1000,
        duration(gap_time),
        duration(busy)
    );
    evidence.extend(about_tiny_kernels(run).map(|sentence| format!(" {sentence}")));
    let title = "The GPU waits for launches";
    let advice = advice(profile, run);
    (count > 0).then(|| Finding::new("launch_bound", title, gap_time, evidence, advice))
}

fn tiny_kernels(profile: &Profile, run: &Metrics) -> Option<Finding> {
    let at_stake = run.tiny_kernels.total_ns as f64;
    let evidence = about_tiny_kernels(run)?;
    let advice = advice(profile, run);
    Some(Finding::new(
        "tiny_kernels",
        "Runs of tiny kernels",
        at_stake,
        evidence,
        advice,
    ))
}

fn about_tiny_kernels(run: &Metrics) -> Option<String> {
    let tiny = Some(&run.tiny_kernels).filter(|it| it.dispatches >= FEWEST_TINY_KERNELS)?;
    Some(format!(
        "{} of under {} us come in {}, with up to {} in a row; the most frequent is {}.",
        counted(tiny.dispatches, "kernel", "kernels"),
        TINY_KERNEL / 1000,
        counted(tiny.runs, "run", "runs"),
        tiny.longest_run,
        tiny.top_kernel.as_ref()?
    ))
}

fn advice(profile: &Profile, run: &Metrics) -> &'static str {
    if profile.launches_graphs {
        "Graphs are in use already, so launch fewer and larger kernels: fuse neighbours, or raise \
         the batch size."
    } else if run.calls.is_empty() {
        "Fuse small kernels, synchronise less often, or capture them in a HIP graph if they are \
         not in one."
    } else {
        "Fuse small kernels, or replay them as a HIP graph."
    }
}

#[cfg(test)]
mod tests {
    use crate::made_up::{DISPATCH, MadeUpDispatch, MadeUpRun, US, findings, repeated};

    const TINY: MadeUpDispatch = MadeUpDispatch {
        nanoseconds: 5 * US,
        ..DISPATCH
    };

    #[test]
    fn short_gaps_are_launches_and_long_ones_the_host_s_work() {
        assert_eq!(
            findings(&repeated(TINY, 21, 10 * US)),
            [("launch_bound", 200)]
        );
        assert_eq!(
            findings(&repeated(TINY, 21, 500 * US)),
            [("host_work", 10_000)]
        );
        assert_eq!(findings(&repeated(TINY, 21, 0)), [("tiny_kernels", 105)]);
    }

    #[test]
    fn the_gaps_of_a_counted_run_are_the_profiler_s_own() {
        let counted = MadeUpDispatch {
            counters: &[("SQ_WAVES", 1.0)],
            nanoseconds: 15 * US,
            ..DISPATCH
        };
        assert_eq!(findings(&repeated(counted, 201, 10 * US)), []);
    }

    #[test]
    fn a_program_that_replays_graphs_is_not_told_to() {
        let advice = |call| {
            let mut run = MadeUpRun::default();
            for _ in 0..20 {
                run.call(call, 10).kernel("tiny", 5);
            }
            run.report().findings.remove(0).advice
        };
        assert!(advice("hipLaunchKernel").contains("replay them as a HIP graph"));
        assert!(advice("hipGraphLaunch").starts_with("Graphs are in use already"));
    }
}
