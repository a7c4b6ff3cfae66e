//! Scheduling the counters of all of a run's jobs.

use super::catalogs::Catalogs;
use super::complaints::Complaints;
use super::error::CountingError;
use super::schedule::ScheduledJob;
use super::{definitions, kinds, packing};
use crate::options::job::Job;
use crate::options::run::CountingMode;
use crate::plan::machine::Machine;

/// Schedules each job, and passes warnings to `warn`. A job whose counters were all skipped is left
/// out.
pub fn schedule(
    jobs: Vec<Job>,
    machine: &impl Machine,
    warn: impl FnMut(String),
) -> Result<Vec<ScheduledJob>, CountingError> {
    if jobs
        .iter()
        .any(|job| job.options.counting.mode == CountingMode::KernelReplay)
    {
        return Err(CountingError::KernelReplay);
    }
    let Some(first) = jobs.iter().find(|job| job.has_counters()) else {
        let without_counters = |job| ScheduledJob::new(job, Vec::new());
        return Ok(jobs.into_iter().map(without_counters).collect());
    };
    let gpus = machine.gpus();
    let first_folders = machine.rocm_folders(&first.options);
    let mut complaints = Complaints::default();
    let mut kinds_by_job = Vec::new();
    // Definitions take time to read, and neighbouring jobs seldom differ in them.
    for alike in jobs.chunk_by(have_same_definitions) {
        let options = &alike[0].options;
        let folders = if options.rocm_root == first.options.rocm_root {
            &first_folders
        } else {
            &machine.rocm_folders(options)
        };
        let library = definitions::load(folders, &options.counting.definition_files)?;
        let catalogs = Catalogs::new(&library, &gpus, &mut complaints)?;
        for job in alike {
            kinds_by_job.push(if job.has_counters() {
                kinds::of_job(job, &catalogs, &mut complaints)?
            } else {
                Vec::new()
            });
        }
    }
    let skips_unknown = jobs
        .iter()
        .any(|job| job.options.counting.skips_unknown_counters);
    complaints
        .into_warnings(skips_unknown)?
        .into_iter()
        .for_each(warn);

    let packed = packing::pack(kinds_by_job, &first_folders)?;
    let scheduled: Vec<ScheduledJob> = jobs
        .into_iter()
        .zip(packed)
        .map(|(job, kinds)| ScheduledJob::new(job, kinds))
        .filter(|scheduled| !scheduled.job.has_counters() || !scheduled.counter_names().is_empty())
        .collect();
    if scheduled.is_empty() {
        return Err(CountingError::AllSkipped);
    }
    Ok(scheduled)
}

fn have_same_definitions(one: &Job, other: &Job) -> bool {
    one.options.rocm_root == other.options.rocm_root
        && one.options.counting.definition_files == other.options.counting.definition_files
}
