//! `rocprof-rs [OPTIONS] -- APP`: planning a run, and then printing the plan or carrying it out.

use std::ffi::OsString;
use std::process::ExitCode;

use super::list_counters;
use crate::plan::{counting, job, launches};
use crate::terminal::failure::Failure;
use crate::terminal::{listing, messages};
use crate::{cli, input, run};

pub fn run(flags: &cli::Run, words: &[OsString]) -> Result<ExitCode, Failure> {
    messages::set_level(flags.files.log_level);
    let job = job::Job::of_this_process();
    if launches::is_left_out(flags, &job) && !flags.counting.dry_run {
        return Err(run::untouched(&flags.command));
    }
    if flags.counting.list_avail {
        list_counters::as_rocprofv3(flags)?;
        if flags.command.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
    }
    let is_a_later_rank = job
        .shared
        .as_ref()
        .and(job.rank)
        .is_some_and(|rank| rank.index > 0);
    let jobs = input::jobs(flags, words)?;
    // From here on only the jobs' flags count, which have the input file's too.
    let flags = &jobs[0].flags;
    messages::set_level(flags.files.log_level);
    let is_dry = jobs.iter().any(|job| job.flags.counting.dry_run);
    if jobs.iter().all(|it| launches::is_left_out(&it.flags, &job)) && !is_dry {
        return Err(run::untouched(&flags.command));
    }
    if flags.command.is_empty() && !is_dry {
        return Err(Failure::usage(
            "no application to run; put it after `--`, as in `rocprof-rs --pmc SQ_WAVES -- ./app`",
        ));
    }
    let jobs = counting::schedule(jobs, is_a_later_rank)?;
    if is_dry {
        let tables: Vec<String> = jobs
            .iter()
            .map(|(job, schedule)| counting::describe(job, schedule))
            .collect();
        listing::write(tables.join("\n"))?;
        return Ok(ExitCode::SUCCESS);
    }
    run::run(&launches::plans(jobs, &job)?)
}
