//! A profiled run: prepare the recording, run the application, merge, and end as it ended.

mod application;
mod environment;
mod launch_folder;
mod summary;

use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use export::{Merged, Recording};
use indicatif::{ProgressBar, ProgressStyle};

use crate::failure::Failure;
use crate::messages::{self, Level};
use crate::plan::Plan;
use application::{Application, Ended};
pub use environment::can_be_preloaded;
use launch_folder::LaunchFolder;

/// A merge that ends sooner shows no bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

pub fn run(plan: &Plan) -> Result<ExitCode, Failure> {
    let folder = LaunchFolder::create(&plan.merge.output, &plan.settings)?;
    let mut command = Command::new(&plan.program);
    command.args(&plan.arguments);
    environment::apply(&mut command, &plan.preload, &folder);
    let ended = match Application::start(command) {
        Ok(application) => application.wait()?,
        Err(error) => {
            folder.tidy();
            return Err(Failure::CannotRun { program: plan.program.display().to_string(), error });
        }
    };

    // From here on the status is the application's, whatever happens to the merge.
    if let Err(error) = report(plan, &folder, &ended) {
        messages::error(format!("{error:#}; the shards are kept in {}", folder.path.display()));
    }
    if !ended.left_children {
        folder.tidy();
    }
    Ok(ended.end_likewise())
}

fn report(plan: &Plan, folder: &LaunchFolder, ended: &Ended) -> Result<()> {
    let recording = Recording::open(&folder.path)?;
    for member in &recording.members {
        messages::trace(format!("{} wrote {}", member.describe(), member.path.display()));
    }
    recording.problems.details.iter().for_each(messages::trace);
    let merged = merge(plan, &recording, ended)?;
    summary::print(&recording, &merged);
    Ok(())
}

fn merge(plan: &Plan, recording: &Recording, ended: &Ended) -> Result<Merged> {
    let began = Instant::now();
    let style =
        ProgressStyle::with_template("rocprof-rs: merging {wide_bar} {percent}%, {eta} left")?;
    let mut bar: Option<ProgressBar> = None;
    let merged = export::merge(recording, &plan.merge, &mut |bytes| {
        if began.elapsed() > PROGRESS_DELAY {
            ensure!(!ended.was_interrupted(), "the merge was interrupted");
            if messages::shows(Level::Info) {
                // It draws only on a terminal.
                bar.get_or_insert_with(|| {
                    ProgressBar::new(recording.bytes()).with_style(style.clone())
                })
                .set_position(bytes);
            }
        }
        Ok(())
    });
    bar.iter().for_each(ProgressBar::finish_and_clear);
    merged
}
