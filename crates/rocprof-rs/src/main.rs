//! `rocprof-rs`: a command-line profiler for AMD GPU programs.

mod choosing;
mod cli;
mod control;
mod counting;
mod diff;
mod doctor;
mod failure;
mod input;
mod job;
mod kernels;
mod list_agents;
mod list_counters;
mod listing;
mod manuals;
mod merge;
mod messages;
mod naming;
mod placeholders;
mod plan;
mod probe;
mod reporting;
mod run;
mod signals;

use std::ffi::OsString;
use std::process::ExitCode;

use cli::{Refusal, Subcommand};
use failure::Failure;

fn main() -> ExitCode {
    signals::serve_if_asked();
    let words: Vec<OsString> = std::env::args_os().collect();
    let cli = match cli::parse(&words) {
        Ok(cli) => cli,
        Err(Refusal::Clap(error)) => error.exit(),
        Err(Refusal::Lacking(cause)) => return Failure::Usage(cause).report(),
    };
    let outcome = match &cli.subcommand {
        Some(Subcommand::ListCounters(options)) => {
            list_counters::run(options).map(|()| ExitCode::SUCCESS)
        }
        Some(Subcommand::ListAgents(options)) => {
            list_agents::run(options).map(|()| ExitCode::SUCCESS)
        }
        Some(Subcommand::Control(flags)) => control::run(flags).map(|()| ExitCode::SUCCESS),
        Some(Subcommand::Report(flags)) => reporting::run(flags).map(|()| ExitCode::SUCCESS),
        Some(Subcommand::Diff(flags)) => diff::run(flags),
        Some(Subcommand::Kernels(flags)) => kernels::run(flags).map(|()| ExitCode::SUCCESS),
        Some(Subcommand::Manuals { folder }) => manuals::write(folder)
            .map(|()| ExitCode::SUCCESS)
            .map_err(Failure::from),
        Some(Subcommand::Doctor(options)) => doctor::run(options).map_err(Failure::from),
        Some(Subcommand::Probe { file }) => probe::answer(file)
            .map(|()| ExitCode::SUCCESS)
            .map_err(Failure::from),
        Some(Subcommand::Merge(flags)) => {
            messages::set_level(flags.files.log_level);
            merge::command::run(flags)
        }
        None => profile(&cli.run, &words),
    };
    outcome.unwrap_or_else(Failure::report)
}

fn profile(flags: &cli::Run, words: &[OsString]) -> Result<ExitCode, Failure> {
    messages::set_level(flags.files.log_level);
    let job = job::Job::of_this_process();
    if plan::is_left_out(flags, &job) && !flags.counting.dry_run {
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
    if jobs.iter().all(|it| plan::is_left_out(&it.flags, &job)) && !is_dry {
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
    run::run(&plan::plans(jobs, &job)?)
}
