//! `rocprof-rs`: a command-line profiler for AMD GPU programs.

mod cli;
mod commands;
mod input;
mod merging;
mod plan;
mod probe;
mod run;
mod terminal;

use std::ffi::OsString;
use std::process::ExitCode;

use cli::{Refusal, Subcommand};
use commands::{
    control, diff, doctor, kernels, list_agents, list_counters, manuals, merge, profile, report,
};
use run::signals;
use terminal::failure::Failure;
use terminal::messages;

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
        Some(Subcommand::Report(flags)) => report::run(flags).map(|()| ExitCode::SUCCESS),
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
            merge::run(flags)
        }
        None => profile::run(&cli.run, &words),
    };
    outcome.unwrap_or_else(Failure::report)
}
