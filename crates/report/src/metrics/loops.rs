//! A GPU's loops, each judged on its own.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::marked_steps;
use super::median::median;
use super::repeats::Sequence;
use crate::profile::{Profile, Slice, Stretch, Stretches, hull};

/// A loop is listed if it has this share of its process's kernel time, or of its dispatches and of
/// its elapsed time.
const LEAST_SHARE: f64 = 0.05;

/// Steps that hold the same kernels. Other work may come between them.
#[derive(Serialize)]
pub struct LoopMetrics {
    /// These two are medians. A step lasts from its first kernel's start to that of the next step,
    /// or where gaps are not judged, as long as its kernels.
    pub kernels_per_step: u64,
    pub step_ns: u64,
    pub steps: u64,
    pub first_step_ns: u64,
    pub slowest_step_ns: u64,
    /// The median of the time in a step in which the GPU did nothing.
    pub step_idle_ns: Option<u64>,
    /// From the run's first moment.
    pub start_ns: u64,
    /// Of all steps together.
    pub total_ns: u64,
    pub idle_ns: Option<u64>,
    pub kernel_time_ns: u64,
    /// The ranges that mark the steps, if those are not found from the kernels.
    pub marker: Option<String>,
    /// The short name of the kernel that takes the most time in the steps.
    pub top_kernel: String,
    /// The mean of the whole physical GPU's energy in a step.
    pub step_joules: Option<f64>,
}

struct Step {
    kernels: u64,
    stretch: Stretch,
    kernel_time: u64,
    /// Whether it lasts until the next step's start. The last one lacks the gap after it.
    is_followed: bool,
}

/// In order of their starts. `idle` is `None` where gaps are not judged.
pub fn of_gpu(profile: &Profile, gpu: usize, idle: Option<&Stretches>) -> Vec<LoopMetrics> {
    let timeline = &profile.timeline;
    let mut loops = Vec::new();
    for process in timeline.processes_of(gpu) {
        let dispatches = timeline.launched(process, gpu);
        let Some([start, end]) = hull(dispatches.iter().map(|it| it.stretch())) else {
            continue;
        };
        let measure =
            |steps: &[Range<usize>]| LoopMetrics::new(profile, gpu, &dispatches, steps, idle);
        if let Some(marked) = marked_steps::find(timeline, process, &dispatches) {
            let marker = Some(marked.name.to_owned());
            loops.push(LoopMetrics {
                marker,
                ..measure(&marked.steps)
            });
            continue;
        }
        let time_of = |some: &[&Slice]| some.iter().map(|it| it.nanoseconds() as f64).sum::<f64>();
        let least_time = LEAST_SHARE * time_of(&dispatches);
        for steps in unmarked_steps(profile, &dispatches) {
            let each = steps.iter().map(|step| &dispatches[step.clone()]);
            let has_time = each.clone().map(time_of).sum::<f64>() >= least_time;
            let count = each.map(<[_]>::len).sum::<usize>() as f64;
            if has_time || count >= LEAST_SHARE * dispatches.len() as f64 {
                let found = measure(&steps);
                let lasts = found.total_ns as f64 >= LEAST_SHARE * (end - start) as f64;
                loops.extend((has_time || lasts).then_some(found));
            }
        }
    }
    loops.sort_by_key(|found| found.start_ns);
    loops
}

/// For each loop, each step's places among the dispatches.
fn unmarked_steps(profile: &Profile, dispatches: &[&Slice]) -> Vec<Vec<Range<usize>>> {
    let kernels = dispatches
        .iter()
        .map(|it| profile.timeline.kernel_of(it) as u32);
    let kernels = Vec::from_iter(kernels);
    let sequence = Sequence::new(&kernels);
    let mut by_content: BTreeMap<u64, Vec<Range<usize>>> = BTreeMap::new();
    for run in sequence.steps() {
        let steps = Vec::from_iter(run.boundaries.windows(2).map(|pair| pair[0]..pair[1]));
        let middle = steps[steps.len() / 2].clone();
        by_content
            .entry(sequence.content(middle))
            .or_default()
            .extend(steps);
    }
    by_content.into_values().collect()
}

impl LoopMetrics {
    fn new(
        profile: &Profile,
        gpu: usize,
        dispatches: &[&Slice],
        places: &[Range<usize>],
        idle: Option<&Stretches>,
    ) -> Self {
        let mut times: FxHashMap<usize, u64> = FxHashMap::default();
        let mut steps = Vec::with_capacity(places.len());
        for (index, place) in places.iter().enumerate() {
            let own = &dispatches[place.clone()];
            let mut step = Step {
                kernels: own.len() as u64,
                stretch: hull(own.iter().map(|it| it.stretch())).unwrap_or_default(),
                kernel_time: 0,
                is_followed: false,
            };
            for dispatch in own {
                step.kernel_time = step.kernel_time.saturating_add(dispatch.nanoseconds());
                let time = times
                    .entry(profile.timeline.kernel_of(dispatch))
                    .or_default();
                *time = time.saturating_add(dispatch.nanoseconds());
            }
            if let Some(next) = places.get(index + 1).filter(|next| next.start == place.end) {
                let starts = dispatches[next.clone()].iter().map(|it| it.start);
                let [start, end] = step.stretch;
                let next_start = starts.min().unwrap_or(end).max(start);
                // Time that was not recorded, or is not selected, belongs to no step.
                let is_watched = |idle: &Stretches| {
                    !profile.has_holes()
                        || next_start <= end
                        || idle.within([end, next_start]).next().is_some()
                };
                if idle.is_some_and(is_watched) {
                    (step.stretch, step.is_followed) = ([start, next_start], true);
                }
            }
            steps.push(step);
        }
        let top = times.iter().max_by_key(|(kernel, time)| (**time, **kernel));
        let top_kernel = top.map(|(kernel, _)| profile.naming[*kernel].short_name.clone());
        let found = Self::of_steps(&steps, idle, profile.origin, top_kernel.unwrap_or_default());
        let sensors = profile
            .sensors_of(gpu)
            .filter(|it| idle.is_some() && it.resolves(found.total_ns));
        let joules = sensors.and_then(|it| it.joules_in(steps.iter().map(|step| step.stretch)));
        Self {
            step_joules: joules.map(|joules| joules / steps.len() as f64),
            ..found
        }
    }

    fn of_steps(steps: &[Step], idle: Option<&Stretches>, origin: u64, top_kernel: String) -> Self {
        let length = |step: &Step| match idle {
            Some(_) => step.stretch[1] - step.stretch[0],
            None => step.kernel_time,
        };
        let sum = |all: &mut dyn Iterator<Item = u64>| all.fold(0, u64::saturating_add);
        let is_any_followed = steps.iter().any(|step| step.is_followed);
        let whole = || {
            steps
                .iter()
                .filter(|step| step.is_followed == is_any_followed)
        };
        let idle_in = |idle: &Stretches, step: &Step| idle.nanoseconds_within(step.stretch);
        Self {
            kernels_per_step: median(steps.iter().map(|step| step.kernels).collect()),
            step_ns: median(whole().map(length).collect()),
            steps: steps.len() as u64,
            first_step_ns: length(&steps[0]),
            slowest_step_ns: steps.iter().map(length).max().unwrap_or(0),
            step_idle_ns: idle.map(|idle| median(whole().map(|it| idle_in(idle, it)).collect())),
            start_ns: steps[0].stretch[0].saturating_sub(origin),
            total_ns: sum(&mut steps.iter().map(length)),
            idle_ns: idle.map(|idle| sum(&mut steps.iter().map(|it| idle_in(idle, it)))),
            kernel_time_ns: sum(&mut steps.iter().map(|step| step.kernel_time)),
            marker: None,
            step_joules: None,
            top_kernel,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::made_up::{MadeUpRun, US};

    #[test]
    fn a_loop_has_its_own_step_and_idle_time_whatever_came_before() {
        let mut run = MadeUpRun::default();
        run.kernel("init", 5).wait(50_000);
        for step in 0..10 {
            run.kernel("a", if step == 0 { 160 } else { 60 })
                .kernel("b", 30)
                .wait(10);
        }
        let gpu = &run.report().metrics.gpus[0];
        let [found] = &gpu.loops[..] else { panic!() };
        assert_eq!((found.kernels_per_step, found.steps), (2, 10));
        assert_eq!((found.step_ns, found.first_step_ns), (100 * US, 200 * US));
        assert_eq!(
            (found.step_idle_ns, &*found.top_kernel),
            (Some(10 * US), "a")
        );
    }

    #[test]
    fn ranges_are_the_steps_even_when_the_gpu_runs_them_later() {
        let mut run = MadeUpRun::default();
        for (step, kernels) in ["ab", "ac", "db"].into_iter().enumerate() {
            run.range(&format!("step {step}"), |run| {
                run.queue(&kernels[..1], 500).queue(&kernels[1..], 500);
            });
        }
        let found = &run.report().metrics.gpus[0].loops[0];
        assert_eq!((found.marker.as_deref(), found.steps), (Some("step"), 3));
        assert_eq!((found.kernels_per_step, found.step_ns), (2, 1000 * US));
    }
}
