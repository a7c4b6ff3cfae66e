//! Driving tests/apps/steps.cpp, and the stand-in for network file systems.

use std::fs;
use std::io::Write;
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};

use super::case::Case;
use super::run::{Finished, Run, wait_for};

pub struct Steps<'a> {
    case: &'a Case,
    pub launcher: &'a mut Child,
    done: usize,
}

impl Steps<'_> {
    /// Has the application take these steps, without waiting for it.
    pub fn send(&mut self, words: &str) -> Result<()> {
        self.done += words.split(' ').count();
        Ok(writeln!(
            self.launcher.stdin.as_ref().context("there is no stdin")?,
            "{words}"
        )?)
    }

    pub fn take(&mut self, words: &str) -> Result<()> {
        self.send(words)?;
        let is_done = || self.case.path(&format!("step-{}", self.done)).exists();
        wait_for(words, || {
            (is_done() || !matches!(self.launcher.try_wait(), Ok(None))).then_some(())
        })?;
        ensure!(
            is_done(),
            "the application ended before it had done: {words}"
        );
        Ok(())
    }
}

impl Case {
    /// Profiles steps.cpp afresh, with `out` on a file system of that kind unless it is empty.
    pub fn steps(
        &self,
        file_system: &str,
        flags: &str,
        drive: impl FnOnce(&mut Steps) -> Result<()>,
    ) -> Result<Finished> {
        let _ = fs::remove_dir_all(self.path("out"));
        for name in self
            .list("")?
            .iter()
            .filter(|name| name.starts_with("step-"))
        {
            fs::remove_file(self.path(name))?;
        }
        let app = self.app("steps.cpp")?;
        let module = self.module("gfx942", "first", 1)?;
        let mut command = self.profiling("mi300x", flags, &app, &[&module])?;
        if !file_system.is_empty() {
            self.put_out_on(file_system, &mut command)?;
        }
        command.finish_with(|launcher| {
            drive(&mut Steps {
                case: self,
                launcher,
                done: 0,
            })
        })
    }

    /// Makes the folder `out` behave like `file_system`, one of the kinds in file_system_plugin.c.
    pub fn put_out_on(&self, file_system: &str, command: &mut Command) -> Result<()> {
        let others = command.get_envs().find(|(name, _)| *name == "LD_PRELOAD");
        let mut preload = self.app("file_system_plugin.c")?.into_os_string();
        preload.extend([
            ":".as_ref(),
            others.and_then(|(_, value)| value).unwrap_or_default(),
        ]);
        command
            .env("LD_PRELOAD", preload)
            .env("FILE_SYSTEM", file_system);
        command.env("FILE_SYSTEM_AT", self.path("").canonicalize()?.join("out"));
        Ok(())
    }

    /// The number of workgroups of each kernel in the trace. For steps.cpp, that is the number of
    /// the kernel's step.
    pub fn workgroups(&self) -> Result<Vec<u64>> {
        let items = self
            .table("out/run_kernel_trace.csv")?
            .numbers("Grid_Size_X");
        Ok(items.iter().map(|items| items / 64).collect())
    }
}
