//! The plans of `explain`'s two runs: one that traces, and one that counts.

use std::path::{Path, PathBuf};

use counters::Preset;
use launch::{ChosenCalls, Launch, ParallelJob};
use rocm::topology::Agent;

use super::counting::error::CountingError;
use super::counting::planner;
use super::counting::schedule::ScheduledJob;
use super::launches::{Plan, PlanError, plan_all};
use super::machine::Machine;
use crate::options::job::{Job, JobCounters};
use crate::options::run::{CountingMode, RunOptions};

/// A machine without the GPUs that have no presets. Kernels on those are only traced.
struct WithPresets<'a, M>(&'a M);

impl<M: Machine> Machine for WithPresets<'_, M> {
    fn gpus(&self) -> Vec<Agent> {
        let mut gpus = self.0.gpus();
        gpus.retain(|gpu| has_presets(&gpu.name));
        gpus
    }

    fn rocm_folders(&self, options: &RunOptions) -> Vec<PathBuf> {
        self.0.rocm_folders(options)
    }
}

pub fn has_presets(arch: &str) -> bool {
    !Preset::Limits.sets(arch).is_empty()
}

/// The job that traces, and then the job that counts the limits' preset and `counters`.
pub fn schedule(
    options: &RunOptions,
    counters: JobCounters,
    machine: &impl Machine,
    warn: impl FnMut(String),
) -> Result<Vec<ScheduledJob>, CountingError> {
    let mut tracing = options.clone();
    tracing.counting.presets.clear();

    let mut counting = options.clone();
    counting.tracing.kernels = false;
    counting.tracing.domains.clear();
    counting.tracing.launch_stacks = false;
    counting.tracing.power_interval = None;
    counting.cpu_sampling = None;
    counting.pc_sampling = None;
    counting.output.export.stats = false;
    counting.output.export.summary_tables = Default::default();
    counting.counting.presets.insert(0, Preset::Limits);
    if counting.counting.mode == CountingMode::SinglePass {
        counting.counting.mode = CountingMode::Multiplex;
    }
    let job = |(options, counters)| Job {
        options,
        counters,
        folder: None,
    };
    let jobs = [(tracing, JobCounters::default()), (counting, counters)];
    planner::schedule(jobs.map(job).into(), &WithPresets(machine), warn)
}

pub struct TwoRuns {
    pub traced: Plan,
    /// It is whole only after [`count_for`].
    pub counted: Plan,
}

impl TwoRuns {
    /// `jobs` are those of [`schedule`].
    pub fn new(jobs: Vec<ScheduledJob>, parallel_job: &ParallelJob) -> Result<Self, PlanError> {
        let Ok([mut traced, mut counted]) = <[Plan; 2]>::try_from(plan_all(jobs, parallel_job)?)
        else {
            unreachable!("each of the two jobs has a plan");
        };
        counted.name = traced.name.of_counted_run();
        counted.run_name.name = counted.name.clone();
        counted.settings.name_by_rank = counted.name.ranked_end();
        for plan in [&mut traced, &mut counted] {
            plan.is_reported = true;
            // The two runs' dispatches are never joined, so each run numbers its own passes.
            let count = plan.passes.len();
            for (index, request) in plan.passes.iter_mut().enumerate() {
                request.pass.index = index;
                request.pass.has_others = count > 1;
                if request
                    .targets
                    .iter()
                    .all(|target| target.groups.len() <= 1)
                {
                    request.dispatches_per_group = None;
                }
            }
            plan.settings.request = plan.passes[0].clone();
        }
        Ok(Self { traced, counted })
    }
}

/// Makes the second run count these calls, for the first run in `traced_launch`.
pub fn count_for(counted: &mut Plan, traced_launch: &Path, calls: &ChosenCalls) {
    counted.settings.counts_for = Launch::at(traced_launch).id();
    for request in counted
        .passes
        .iter_mut()
        .chain([&mut counted.settings.request])
    {
        request.selection.calls = calls.clone();
    }
}
