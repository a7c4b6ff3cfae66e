//! `rocprof-rs`: a command-line profiler for AMD GPU programs.

mod cli;
mod doctor;
mod failure;
mod list_agents;
mod list_counters;
mod listing;
mod messages;
mod placeholders;
mod plan;
mod probe;
mod run;

use std::process::ExitCode;

use clap::Parser;

use cli::{Cli, Subcommand};
use failure::Failure;

fn main() -> ExitCode {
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
        None => {
            messages::set_level(cli.run.log_level);
            plan::Plan::new(cli.run).and_then(|plan| run::run(&plan))
        }
    };
    outcome.unwrap_or_else(Failure::report)
}
