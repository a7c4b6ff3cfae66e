//! A profiled run: prepare the recording, run the application, merge, and end as it ended.

mod application;
mod diagnosis;
mod environment;
mod launch_folder;
mod tool_file;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use export::Launch;
use indicatif::HumanBytes;

use crate::failure::{self, Failure};
use crate::merge::{self, Outcome};
use crate::messages;
use crate::plan::Plan;
use crate::signals::{self, Inherited, Interrupts};
use application::{Application, Ended};
pub use environment::can_be_preloaded;
use launch_folder::LaunchFolder;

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
    Failure::CannotRun { program: words[0].display().to_string(), error }
}

pub fn run(plan: &Plan) -> Result<ExitCode, Failure> {
    let inherited = Inherited::hold().context("cannot block signals")?;
    let mut folder = LaunchFolder::enter(plan)?;
    let mut command = command(&plan.command);
    environment::apply(&mut command, plan, &folder);
    let ended = match Application::start(command, inherited) {
        Ok(application) => application.wait().context("cannot wait for the application")?,
        Err(error) => {
            if folder.leave(false) {
                folder.tidy(plan, false);
            }
            return Err(Failure::CannotRun {
                program: plan.command[0].display().to_string(),
                error,
            });
        }
    };
    // From here on the status is the application's, whatever happens to the merge.
    let lost_data = conclude(plan, &mut folder, &ended);
    if plan.strict && lost_data && ended.status.success() {
        messages::error("data is missing, and --strict was given");
        return Ok(ExitCode::from(failure::OUR_FAILURE));
    }
    Ok(ended.end_likewise())
}

/// Leaves the launch, and merges it if this launcher is the last. Returns whether that found data missing.
fn conclude(plan: &Plan, folder: &mut LaunchFolder, ended: &Ended) -> bool {
    let by_hand = merge::command_for(&folder.path);
    if !folder.leave(ended.left_children) {
        if !ended.status.success() && plan.merges && folder.is_first_to("hinted") {
            messages::warning(format!(
                "the last rank to end writes the files; if that is killed first, run: {by_hand}"
            ));
        }
        return false;
    }
    if !plan.merges {
        if !folder.tidy(plan, false) && plan.summarises {
            messages::info(&format!("rocprof-rs: recorded; for the files, run: {by_hand}\n"));
        }
        return false;
    }
    let outcome = match merge_launch(plan, folder) {
        Ok(outcome) => outcome,
        Err(error) => {
            messages::error(format!(
                "{error:#}; the shards are kept, and this makes the files: {by_hand}"
            ));
            folder.tidy(plan, false);
            return true;
        }
    };
    if outcome.is_empty && plan.summarises {
        let cause = diagnosis::why_nothing(&plan.command[0]);
        messages::warning(format!("nothing was recorded, so no files were written: {cause}"));
    }
    let removed = folder.tidy(plan, !plan.keeps_shards && outcome.is_final);
    if outcome.wrote_files && !removed && plan.summarises {
        let why = if plan.keeps_shards { "" } else { ", since data is missing or more may come" };
        messages::info(&format!(
            "Kept {} of shards in {}{why}\n",
            HumanBytes(outcome.shard_bytes),
            folder.path.display()
        ));
    }
    outcome.lost_data || outcome.is_empty
}

fn merge_launch(plan: &Plan, folder: &LaunchFolder) -> Result<Outcome> {
    let interrupts = Interrupts::watch()?;
    let task = merge::Task {
        launches: &[Launch::at(&folder.path)],
        name: &plan.name,
        options: &plan.options,
        yields_to_later_launches: true,
        summarises: plan.summarises,
        is_interrupted: &|| interrupts.was_pressed(),
    };
    task.run()
}
