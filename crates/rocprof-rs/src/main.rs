//! `rocprof-rs`: a command-line profiler for AMD GPU programs.
//!
//! A module uses only those on its own floor or below, and never in a circle. Lowest first:
//!
//! 1. `terminal` prints, and `options` holds what the user asked for as plain values.
//! 2. `cli` and `input` parse the command line and input files, and `probe` asks ROCm's libraries.
//! 3. `plan` turns options into launches, and `merging` turns launches into files.
//! 4. `run` carries out a plan.
//! 5. `commands` has one module for each subcommand.

mod cli;
mod commands;
mod input;
mod merging;
mod options;
mod plan;
mod probe;
mod run;
mod terminal;

use std::process::ExitCode;

use terminal::failure::Failure;

fn main() -> ExitCode {
    run::group_signal_probe::serve_if_asked();
    match cli::parsing::parse(std::env::args_os().collect()) {
        Ok(invocation) => commands::route::run(invocation).unwrap_or_else(Failure::report),
        Err(error) => error.report(),
    }
}
