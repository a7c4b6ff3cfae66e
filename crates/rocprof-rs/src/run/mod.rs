//! A profiled run: prepare the recording, run the application, merge, and end as it ended.

mod application;
mod diagnosis;
mod environment;
mod finish;
mod launch_folder;
mod passes;
pub mod signals;
mod tool_file;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::Context;

use crate::plan::launches::Plan;
use crate::terminal::failure::{self, Failure};
use crate::terminal::messages;
pub use environment::can_be_preloaded;
use finish::Concluded;
use launch_folder::LaunchFolder;
use passes::Passes;

fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// Becomes the application, for a rank that is not to be profiled.
pub fn untouched(words: &[OsString]) -> Failure {
    let mut command = command(words);
    // SAFETY: the function makes only an async-signal-safe call.
    let error = unsafe { command.pre_exec(signals::restore_pipe) }.exec();
    Failure::CannotRun {
        program: words[0].display().to_string(),
        error,
    }
}

/// Runs each pass of each launch, until one fails or a signal comes.
pub fn run(plans: &[Plan]) -> Result<ExitCode, Failure> {
    let mut passes = Passes::new(plans)?;
    let (mut launches, mut last) = (Vec::new(), None);
    for plan in plans {
        let mut folder = match LaunchFolder::enter(plan) {
            Err(error) if last.is_some() => {
                messages::error(format!("{error:#}"));
                break;
            }
            entered => entered?,
        };
        let left_children = match passes.run(plan, &folder, &mut last) {
            Ok(left_children) => left_children,
            Err(failure) if last.is_none() => {
                if folder.leave(plan, false) {
                    folder.tidy(plan, false);
                }
                return Err(failure);
            }
            Err(failure) => {
                failure.report();
                false
            }
        };
        // From here on the status is the application's, whatever happens to the merge.
        let has_failed = last.as_ref().is_some_and(|ended| !ended.status.success());
        let launch = Concluded::merge(plan, folder, left_children, has_failed);
        let may_go_on = !launch.has_failed() && passes.may_go_on();
        launches.push(launch);
        if !may_go_on {
            break;
        }
    }
    let lost_data = finish::finish(launches, plans) | passes.report_those_left();
    let ended = last.context("nothing was run")?;
    if plans.iter().any(|plan| plan.strict) && lost_data && ended.status.success() {
        messages::error("data is missing, and --strict was given");
        return Ok(ExitCode::from(failure::OUR_FAILURE));
    }
    Ok(ended.end_likewise())
}
