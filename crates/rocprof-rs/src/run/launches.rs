//! Running a plan's launches one after another, and choosing the exit status.

use std::process::ExitCode;

use anyhow::Context;

use super::finish::{self, EndedLaunch};
use super::launch_folder::LaunchFolder;
use super::passes::PassRunner;
use crate::plan::launches::Plan;
use crate::terminal::failure::{Failure, PROFILER_FAILED_STATUS};
use crate::terminal::messages;

/// Runs each pass of each launch, until one fails or a signal comes.
///
/// Once the application has run, failures are only printed, and the exit status is the
/// application's.
pub fn run(plans: &[Plan]) -> Result<ExitCode, Failure> {
    let total = plans.iter().map(|plan| plan.passes.len()).sum();
    let job = &plans[0].parallel_job;
    if total > 1 && job.shared.is_some() && job.is_alone_or_rank(0) {
        messages::warning(format!(
            "each rank runs {total} times. An MPI program cannot start twice in one step; \
             --multiplex needs only one run"
        ));
    }
    let mut runner = PassRunner::new(total, job)?;
    let mut launches = Vec::new();
    for plan in plans {
        let mut folder = match LaunchFolder::enter(plan) {
            Ok(folder) => folder,
            Err(error) if runner.latest.is_none() => return Err(error.into()),
            Err(error) => {
                messages::error(format!("{error:#}"));
                break;
            }
        };
        let left_children = match runner.run(&folder) {
            Ok(left_children) => left_children,
            Err(failure) if runner.latest.is_none() => {
                if folder.leave(false) {
                    folder.tidy(false);
                }
                return Err(failure);
            }
            Err(failure) => {
                failure.report();
                false
            }
        };
        let has_failed = runner
            .latest
            .as_ref()
            .is_some_and(|ended| !ended.status.success());
        let launch = EndedLaunch::leave_and_merge(folder, left_children, has_failed);
        let may_go_on = !launch.merge_failed() && runner.may_go_on();
        launches.push(launch);
        if !may_go_on {
            break;
        }
    }
    let lost_data = finish::join_and_tidy(&launches, plans);
    let skipped_passes = runner.warn_of_skipped_passes();
    let is_strict = plans.iter().any(|plan| plan.output.is_strict);
    exit_status(runner, is_strict && (lost_data || skipped_passes))
}

/// Ends as the application last did, unless that was a success and `--strict` is not met.
pub fn exit_status(runner: PassRunner, fails_strict: bool) -> Result<ExitCode, Failure> {
    let ended = runner.latest.context("nothing was run")?;
    if fails_strict && ended.status.success() {
        messages::error("data is missing, and --strict was given");
        return Ok(ExitCode::from(PROFILER_FAILED_STATUS));
    }
    Ok(ended.end_likewise())
}
