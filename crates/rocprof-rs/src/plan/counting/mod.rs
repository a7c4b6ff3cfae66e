//! Planning the counters of an invocation's jobs.

mod columns;
mod definitions;
mod dry_run;
mod packing;
mod schedule;

use columns::{Catalogs, Complaints};
use launch::Selection;
use rocm::{search, topology};

use crate::cli::ReplayMode;
use crate::input::Job;
use crate::terminal::failure::Failure;

pub use definitions::library;
pub use dry_run::describe;
pub use schedule::Schedule;

fn counts(job: &Job) -> bool {
    !job.asked.groups.is_empty() || !job.flags.counting.preset.is_empty()
}

/// Each job with its schedule. One whose counters were all skipped is left out.
pub fn schedule(jobs: Vec<Job>, is_quiet: bool) -> Result<Vec<(Job, Schedule)>, Failure> {
    if jobs
        .iter()
        .any(|job| job.flags.counting.replay_mode == Some(ReplayMode::Kernel))
    {
        return Err(Failure::usage(
            "--replay-mode kernel: rocprof-rs does not support kernel replay; use --replay-mode application or --multiplex",
        ));
    }
    let Some(first) = jobs.iter().find(|job| counts(job)) else {
        return Ok(jobs
            .into_iter()
            .map(|job| (job, Schedule::default()))
            .collect());
    };
    let gpus: Vec<_> = topology::read()
        .unwrap_or_default()
        .into_iter()
        .filter(|agent| agent.is_gpu)
        .collect();
    let search =
        |job: &Job| search::folders(job.flags.rocm_root.as_deref(), None, &job.flags.command);
    let first_folders = search(first);
    let mut complaints = Complaints::default();
    // Jobs seldom differ in their files of definitions, which take time to read.
    let mut read: Option<(&Job, Catalogs)> = None;
    let mut kinds = Vec::new();
    for job in &jobs {
        let (root, definitions) = (&job.flags.rocm_root, &job.flags.counting.definitions);
        let catalogs = match read.take().filter(|(other, _)| {
            other.flags.rocm_root == *root
                && other.flags.counting.definitions.extra_counters == definitions.extra_counters
        }) {
            Some((_, catalogs)) => catalogs,
            None => {
                let own = (*root != first.flags.rocm_root).then(|| search(job));
                let library = library(own.as_ref().unwrap_or(&first_folders), definitions)?;
                Catalogs::new(&library, &gpus, &mut complaints)?
            }
        };
        kinds.push(if counts(job) {
            catalogs.kinds(job, &mut complaints)?
        } else {
            Vec::new()
        });
        read = Some((job, catalogs));
    }
    complaints.settle(
        jobs.iter()
            .any(|job| job.flags.counting.skip_unknown_counters),
        is_quiet,
    )?;
    let packed = packing::pack(kinds, &first_folders)?;
    let scheduled = jobs.into_iter().zip(packed).map(|(job, kinds)| {
        let takes_turns = counts(&job) && (job.asked.takes_turns || job.flags.counting.multiplex);
        (job, Schedule { kinds, takes_turns })
    });
    let scheduled: Vec<_> = scheduled
        .filter(|(job, schedule)| !counts(job) || !schedule.counters().is_empty())
        .collect();
    if scheduled.is_empty() {
        return Err(Failure::usage("no counter is left to count"));
    }
    Ok(scheduled)
}

pub fn selection(job: &Job) -> Selection {
    let flags = &job.flags.counting;
    let given = |pattern: &Option<String>| pattern.clone().filter(|pattern| !pattern.is_empty());
    Selection {
        include: given(&flags.kernel_include_regex).into_iter().collect(),
        kernels: job.asked.kernels.clone(),
        exclude: given(&flags.kernel_exclude_regex).into_iter().collect(),
        names: job.flags.files.options().names,
        iterations: flags
            .kernel_iteration_range
            .iter()
            .flat_map(|ranges| ranges.0.clone())
            .collect(),
        dispatches: job.asked.dispatches.clone(),
        range: given(&flags.roctx_include),
    }
}

/// Takes from a job without counters the filters that a job with counters has too, as each does those of the command line.
pub fn drop_shared_filters(idle: &mut Selection, counting: &Selection) {
    fn clear<T: Default + PartialEq>(own: &mut T, other: &T) {
        if own == other {
            *own = T::default();
        }
    }
    clear(&mut idle.include, &counting.include);
    clear(&mut idle.exclude, &counting.exclude);
    clear(&mut idle.iterations, &counting.iterations);
    clear(&mut idle.range, &counting.range);
}
