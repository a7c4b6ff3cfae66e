//! Running the application once for each pass.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::process::ExitStatusExt;

use anyhow::Context;
use cpu::Sampler;
use export::Published;
use launch::{Launch, RankSet, Settings};
use nix::sys::signal::Signal;
use nix::unistd::{Whence, lseek};

use super::application::{Application, Ended};
use super::launch_folder::LaunchFolder;
use super::{command, environment};
use crate::plan::launches::Plan;
use crate::run::signals::{self, Inherited};
use crate::terminal::failure::Failure;
use crate::terminal::messages;

pub struct Passes {
    inherited: Inherited,
    /// Where stdin was at the start, if it is a file.
    input_offset: Option<i64>,
    total: usize,
    begun: usize,
    has_stopped: bool,
    /// Only one rank speaks for all.
    speaks: bool,
}

/// One launcher does it for each name.
fn set_earlier_run_aside(plan: &Plan, folder: &LaunchFolder) {
    let rank = plan.job.rank.map_or(0, |rank| rank.index);
    let first_rank = plan
        .settings
        .request
        .ranks
        .as_ref()
        .map_or(0, RankSet::lowest);
    if rank == first_rank || plan.job.shared.is_none() || plan.settings.name_is_partial {
        let launch = Launch::at(&folder.path).settings;
        for name in BTreeSet::from([&plan.name, &plan.naming.name]) {
            Published::set_aside(&name.with(rank), &launch);
        }
    }
}

impl Passes {
    pub fn new(plans: &[Plan]) -> Result<Self, Failure> {
        let total = plans.iter().map(|plan| plan.passes.len()).sum();
        let rank = plans
            .first()
            .and_then(|plan| plan.job.shared.as_ref().and(plan.job.rank));
        if total > 1 && rank.is_some_and(|rank| rank.index == 0) {
            messages::warning(format!(
                "each rank runs {total} times. An MPI program cannot start twice in one step; --multiplex needs only one run"
            ));
        }
        Ok(Self {
            inherited: Inherited::hold().context("cannot block signals")?,
            input_offset: lseek(io::stdin(), 0, Whence::SeekCur)
                .ok()
                .filter(|_| total > 1),
            total,
            begun: 0,
            has_stopped: false,
            speaks: rank.is_none_or(|rank| rank.index == 0),
        })
    }

    pub fn may_go_on(&self) -> bool {
        !self.has_stopped && !signals::is_one_pending()
    }

    /// Runs a launch's passes, and leaves how the latest ended in `last`. Returns whether any left children.
    pub fn run(
        &mut self,
        plan: &Plan,
        folder: &LaunchFolder,
        last: &mut Option<Ended>,
    ) -> Result<bool, Failure> {
        let mut left_children = false;
        for pass in 0..plan.passes.len() {
            if pass > 0 && !self.may_go_on() {
                break;
            }
            self.has_stopped = true;
            if self.total > 1 && self.speaks {
                messages::info(&format!(
                    "rocprof-rs: pass {} of {}\n",
                    self.begun + 1,
                    self.total
                ));
            }
            self.input_offset
                .map(|offset| lseek(io::stdin(), offset, Whence::SeekSet));
            let mut command = command(&plan.command);
            let settings = folder.settings_of(plan, pass)?;
            environment::apply(&mut command, plan, folder, &settings);
            let mut sampler = None;
            if plan.passes[pass].cpu.is_some() {
                let settings =
                    Settings::read(&settings).context("cannot read the launch's settings")?;
                sampler = Some(
                    Sampler::new(&folder.path, &settings)
                        .map_err(|error| anyhow::anyhow!("{error:#}"))?,
                );
            }
            command
                .env_remove(launch::spawning::SAMPLER_VARIABLE)
                .envs(sampler.as_ref().map(Sampler::variable));
            let cannot_run = |error| Failure::CannotRun {
                program: plan.command[0].display().to_string(),
                error,
            };
            let application = Application::start(command, self.inherited).map_err(cannot_run)?;
            sampler
                .iter_mut()
                .for_each(|sampler| sampler.follow(application.id()));
            self.begun += 1;
            if pass == 0 {
                set_earlier_run_aside(plan, folder);
            }
            let pid = application.id();
            let ended = last.insert(
                application
                    .wait()
                    .context("cannot wait for the application")?,
            );
            if let Some(signal) = ended.status.signal() {
                let name = Signal::try_from(signal)
                    .map_or(format!("signal {signal}"), |it| it.to_string());
                launch::mark_killed(&folder.path, pid, &name);
            }
            self.has_stopped = !ended.status.success() || ended.was_signalled;
            left_children = ended.left_children;
        }
        Ok(left_children)
    }

    /// Returns whether there are any.
    pub fn report_those_left(&self) -> bool {
        if self.begun < self.total && self.speaks {
            messages::warning(format!(
                "stopped after pass {} of {}; what was recorded so far is kept",
                self.begun, self.total
            ));
        }
        self.begun < self.total
    }
}
