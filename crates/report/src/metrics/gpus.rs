//! How busy each GPU was.

use serde::Serialize;

use crate::profile::Profile;

/// A gap shorter than this is put down to the cost of a dispatch, and not to other work of the
/// host.
pub const SHORT_GAP: u64 = 100_000;

#[derive(Serialize)]
pub struct GpuMetrics {
    pub name: String,
    pub busy_ns: u64,
    /// Between the GPU's first work and its last. `None` where the gaps are the profiler's doing.
    pub idle_ns: Option<u64>,
    pub short_gaps: Option<u64>,
    pub short_gaps_ns: Option<u64>,
}

impl GpuMetrics {
    /// `None` for a GPU that ran nothing.
    pub(super) fn new(profile: &Profile, gpu: usize) -> Option<Self> {
        let stretches = profile.timeline.busy_stretches(gpu);
        stretches.first()?;
        let gaps = || stretches.windows(2).map(|pair| pair[1][0] - pair[0][1]);
        let short = || gaps().filter(|gap| *gap < SHORT_GAP);
        let is_judged = !profile.summary.is_serialised && !profile.summary.has_pauses;
        Some(Self {
            name: profile.timeline.gpus[gpu].label.clone(),
            busy_ns: stretches.iter().map(|[start, end]| end - start).sum(),
            idle_ns: is_judged.then(|| gaps().sum()),
            short_gaps: is_judged.then(|| short().count() as u64),
            short_gaps_ns: is_judged.then(|| short().sum()),
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::made_up::{DISPATCH, MadeUpDispatch, US, report};

    #[test]
    fn time_in_which_two_queues_overlap_is_busy_once() {
        let call = |queue, start, end| MadeUpDispatch {
            queue,
            start: start * US,
            nanoseconds: (end - start) * US,
            ..DISPATCH
        };
        let calls = [
            call(1, 0, 100),
            call(2, 50, 120),
            call(2, 60, 70),
            call(1, 130, 140),
            call(1, 640, 700),
        ];
        let gpu = &report(&calls).metrics.gpus[0];
        assert_eq!(gpu.busy_ns, (120 + 10 + 60) * US);
        assert_eq!(gpu.idle_ns, Some((10 + 500) * US));
        assert_eq!(
            (gpu.short_gaps, gpu.short_gaps_ns),
            (Some(1), Some(10 * US))
        );
    }
}
