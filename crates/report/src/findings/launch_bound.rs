//! GPUs that spend much of their time in short gaps between kernels.

use super::finding::Finding;
use crate::metrics::{Metrics, SHORT_GAP};
use crate::profile::Profile;
use crate::units::duration;

const FEWEST_GAPS: u64 = 100;
/// Of a GPU's time in short gaps and in work together.
const LEAST_SHARE: f64 = 0.25;

pub fn find(_: &Profile, run: &Metrics) -> Option<Finding> {
    let mut gaps = 0;
    let mut gap_time = 0.0;
    let mut busy = 0.0;
    for gpu in &run.gpus {
        let Some((count, time)) = gpu.short_gaps.zip(gpu.short_gaps_ns) else {
            continue;
        };
        let [time, own_busy] = [time, gpu.busy_ns].map(|time| time as f64);
        if count >= FEWEST_GAPS && time >= LEAST_SHARE * (time + own_busy) {
            gaps += count;
            gap_time += time;
            busy += own_busy;
        }
    }
    let evidence = format!(
        "{gaps} gaps of under {} between kernels add up to {}, beside {} of work. Tracing adds a \
         little to each.",
        duration(SHORT_GAP as f64),
        duration(gap_time),
        duration(busy)
    );
    let advice = "Fuse small kernels, replay them as a HIP graph, or synchronise less often.";
    let title = "The GPU waits for launches";
    (gaps > 0).then(|| Finding::new("launch_bound", title, gap_time, evidence, advice))
}

#[cfg(test)]
mod tests {
    use crate::made_up::{DISPATCH, MadeUpDispatch, US, findings, repeated};

    const TINY: MadeUpDispatch = MadeUpDispatch {
        nanoseconds: 5 * US,
        ..DISPATCH
    };

    #[test]
    fn many_short_gaps_are_at_stake_and_long_ones_are_not() {
        assert_eq!(
            findings(&repeated(TINY, 201, 10 * US)),
            [("launch_bound", 2000)]
        );
        assert_eq!(findings(&repeated(TINY, 201, 500 * US)), []);
    }

    #[test]
    fn the_gaps_of_a_counted_run_are_the_profiler_s_own() {
        let counted = MadeUpDispatch {
            counters: &[("SQ_WAVES", 1.0)],
            ..TINY
        };
        assert_eq!(findings(&repeated(counted, 201, 10 * US)), []);
    }
}
