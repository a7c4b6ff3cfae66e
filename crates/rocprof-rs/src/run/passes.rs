//! Running the application once for each pass.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use cpu::Sampler;
use launch::{Launch, ParallelJob, RankSet, Settings};
use nix::unistd::{Whence, lseek};
use recording::files::Published;

use super::application::{self, Application, Ended};
use super::environment;
use super::launch_folder::LaunchFolder;
use super::signals::{self, InheritedSignals};
use crate::terminal::failure::Failure;
use crate::terminal::messages;

/// Runs the passes of all of a run's launches, and keeps count of them.
pub struct PassRunner {
    /// How the application ended in the latest pass.
    pub latest: Option<Ended>,
    inherited: InheritedSignals,
    /// Where stdin stood at the start, if it is a file that several passes will read.
    stdin_offset: Option<i64>,
    total: usize,
    begun: usize,
    /// Whether a pass failed, or the launcher was asked to stop.
    has_stopped: bool,
    /// Only one rank prints the progress of all.
    prints_progress: bool,
}

impl PassRunner {
    /// Blocks the launcher's signals from here on. `total` is the most passes that will run.
    pub fn new(total: usize, job: &ParallelJob) -> anyhow::Result<Self> {
        let stdin_offset = lseek(io::stdin(), 0, Whence::SeekCur).ok();
        Ok(Self {
            latest: None,
            inherited: InheritedSignals::hold().context("cannot block signals")?,
            stdin_offset: stdin_offset.filter(|_| total > 1),
            total,
            begun: 0,
            has_stopped: false,
            prints_progress: job.is_alone_or_rank(0),
        })
    }

    pub fn may_go_on(&self) -> bool {
        !self.has_stopped && !signals::is_stop_pending()
    }

    /// Runs a launch's passes. Returns whether the last one left children running.
    pub fn run(&mut self, folder: &LaunchFolder) -> Result<bool, Failure> {
        let mut left_children = false;
        for pass in 0..folder.plan.passes.len() {
            if pass > 0 && !self.may_go_on() {
                break;
            }
            // It stays set if the pass cannot be run.
            self.has_stopped = true;
            let ended = self.run_pass(folder, pass)?;
            self.has_stopped = !ended.status.success() || ended.was_asked_to_stop;
            left_children = ended.left_children;
            self.latest = Some(ended);
        }
        Ok(left_children)
    }

    fn run_pass(&mut self, folder: &LaunchFolder, pass: usize) -> Result<Ended, Failure> {
        let plan = folder.plan;
        if self.total > 1 && self.prints_progress {
            messages::info(&format!(
                "rocprof-rs: pass {} of {}\n",
                self.begun + 1,
                self.total
            ));
        }
        if let Some(offset) = self.stdin_offset
            && let Err(error) = lseek(io::stdin(), offset, Whence::SeekSet)
        {
            messages::trace(format!("cannot rewind stdin: {error}"));
        }
        let settings_file = folder.settings_of_pass(pass).map_err(anyhow::Error::from)?;
        let mut command = application::command(&plan.command);
        environment::apply(&mut command, folder, &settings_file);
        if plan.diverts_stdout {
            command.stdout(io::stderr());
        }
        let mut sampler = match plan.passes[pass].cpu {
            Some(_) => Some(open_sampler(folder.path(), &settings_file)?),
            None => None,
        };
        let _power = match plan.passes[pass].power_interval {
            Some(interval) => Some(start_power(folder.path(), &settings_file, interval)?),
            None => None,
        };
        command
            .env_remove(launch::spawning::SAMPLER_VARIABLE)
            .envs(sampler.as_ref().map(Sampler::variable));

        let application =
            Application::start(command, self.inherited).map_err(|cause| Failure::CannotRun {
                program: plan.command[0].clone(),
                cause,
            })?;
        let pid = application.id();
        if let Some(sampler) = &mut sampler {
            sampler.follow(pid);
        }
        self.begun += 1;
        if pass == 0 {
            set_earlier_run_aside(folder);
        }
        let ended = application
            .wait()
            .context("cannot wait for the application")?;
        if let Some(name) = ended.fatal_signal() {
            launch::mark_killed(folder.path(), pid, &name);
        }
        Ok(ended)
    }

    /// Returns whether any pass was not begun.
    pub fn warn_of_skipped_passes(&self) -> bool {
        if self.begun < self.total && self.prints_progress {
            messages::warning(format!(
                "stopped after pass {} of {}; what was recorded so far is kept",
                self.begun, self.total
            ));
        }
        self.begun < self.total
    }
}

fn open_sampler(launch: &Path, settings_file: &Path) -> anyhow::Result<Sampler> {
    let settings = Settings::read(settings_file).context("cannot read the launch's settings")?;
    Ok(Sampler::new(launch, &settings)?)
}

fn start_power(
    launch: &Path,
    settings_file: &Path,
    nanoseconds: u64,
) -> anyhow::Result<power::Sampler> {
    let settings = Settings::read(settings_file).context("cannot read the launch's settings")?;
    power::Sampler::start(launch, &settings, Duration::from_nanos(nanoseconds))
        .with_context(|| format!("cannot record power in {}", launch.display()))
}

/// Keeps an earlier run's files of the same name from passing for this run's. One launcher does it
/// for each name.
fn set_earlier_run_aside(folder: &LaunchFolder) {
    let plan = folder.plan;
    let first_rank = plan
        .settings
        .request
        .ranks
        .as_ref()
        .map_or(0, RankSet::lowest);
    if plan.parallel_job.is_alone_or_rank(first_rank) || plan.settings.name_is_partial {
        let settings = Launch::at(folder.path()).settings;
        for name in BTreeSet::from([&plan.name, &plan.run_name.name]) {
            Published::set_aside(&name.with(plan.parallel_job.rank_index()), &settings);
        }
    }
}
