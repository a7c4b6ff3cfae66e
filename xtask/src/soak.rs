//! `cargo xtask soak`. The soak shares the rig of the end-to-end tests, so their program runs it.

use std::env;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use crate::workspace;

/// The first argument that turns the program of the end-to-end tests into the soak.
const SWITCH: &str = "--soak";

#[derive(Parser)]
pub struct Options {
    /// The seed of the first program; each later one has the next number [default: a random one]
    #[arg(long, value_name = "N")]
    pub seed: Option<u32>,
    /// Start no program after this time
    #[arg(long, value_name = "M", default_value_t = 10)]
    pub minutes: u32,
    /// Run only the program of --seed, this many times
    #[arg(
        long,
        value_name = "TIMES",
        requires = "seed",
        conflicts_with = "minutes"
    )]
    pub repeat: Option<u32>,
    /// What to run on, as the names of the end-to-end tests begin: rocm7, rocm6.3, sdk...
    #[arg(long, default_value = "rocm7")]
    pub stack: String,
}

impl Options {
    /// The options that [`start`] passed on, if it started this process.
    pub fn received() -> Option<Self> {
        let arguments = || env::args_os().skip(1);
        (arguments().next()? == SWITCH).then(|| Self::parse_from(arguments()))
    }
}

/// Builds the end-to-end tests, and runs the soak with the arguments after this process's
/// subcommand.
pub fn start() -> Result<ExitCode> {
    let status = workspace::cargo()
        .args([
            "test",
            "--locked",
            "--workspace",
            "--test",
            "e2e",
            "--",
            SWITCH,
        ])
        .args(env::args_os().skip(2))
        .env(workspace::FULL_TESTS, "1")
        .status()
        .context("cannot run cargo")?;
    Ok(if status.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
