//! `rocprof-rs`: a command-line profiler for AMD GPU programs.

mod cli;
mod doctor;
mod failure;
mod job;
mod list_agents;
mod list_counters;
mod listing;
mod meeting;
mod merge;
mod messages;
mod naming;
mod placeholders;
mod plan;
mod probe;
mod run;
mod signals;

use std::process::ExitCode;

use clap::Parser;

use cli::{Cli, Subcommand};
use failure::Failure;

fn main() -> ExitCode {
    signals::serve_if_asked();
    let cli = Cli::parse();
    let outcome = match &cli.subcommand {
        Some(Subcommand::ListCounters(options)) => {
            list_counters::run(options).map(|()| ExitCode::SUCCESS)
        }
        Some(Subcommand::ListAgents(options)) => {
            list_agents::run(options).map(|()| ExitCode::SUCCESS)
        }
        Some(Subcommand::Doctor(options)) => doctor::run(options).map_err(Failure::from),
        Some(Subcommand::Probe { question, answer }) => {
            probe::answer(question, answer).map(|()| ExitCode::SUCCESS).map_err(Failure::from)
        }
        Some(Subcommand::Merge(flags)) => {
            messages::set_level(flags.files.log_level);
            merge::command::run(flags)
        }
        None => {
            messages::set_level(cli.run.files.log_level);
            let job = job::Job::of_this_process();
            if plan::is_left_out(&cli.run, &job) {
                return run::untouched(&cli.run.command).report();
            }
            plan::Plan::new(cli.run, job).and_then(|plan| run::run(&plan))
        }
    };
    outcome.unwrap_or_else(Failure::report)
}
