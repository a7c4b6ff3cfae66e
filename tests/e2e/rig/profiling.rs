//! Running programs on virtual GPUs, and checking a profile against the GPUs' log.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::case::Case;
use super::run::{Finished, Run};
use super::stack::Stack;
use super::table::Table;
use super::truth::Truth;

/// A profiled run whose files agree with the log.
pub struct Profile {
    pub finished: Finished,
    pub truth: Truth,
    pub trace: Table,
    pub counters: Table,
    pub run: serde_json::Value,
}

impl Case {
    /// A command that runs on the given virtual GPUs. The log starts afresh.
    pub fn command(&self, gpus: &str, program: &Path) -> Result<Command> {
        let _ = fs::remove_dir_all(self.machine());
        fs::create_dir(self.machine())?;
        fs::write(self.machine().join("log"), "")?;
        let mut command = Command::new(program);
        if self.has_rocm() {
            self.runtime().apply(&mut command)?;
        }
        self.built
            .attach_virtual_gpus(&mut command, gpus, &self.machine());
        if self.stack == Stack::Rocm10 {
            self.preload_rocm_10(&mut command)?;
        }
        command
            .current_dir(self.path(""))
            .env("TMPDIR", self.home());
        command.env("XDG_CACHE_HOME", self.home().join("cache"));
        if self.stack != Stack::Sdk {
            command.env_remove("ROCM_PATH");
        }
        command.env_remove("VIRTUAL_ENV").env_remove("CONDA_PREFIX");
        // The tests may themselves run in a job.
        let of_a_job = |name: &str| {
            ["SLURM_", "OMPI_", "PMI", "ROCR_VISIBLE", "HIP_VISIBLE"]
                .iter()
                .any(|prefix| name.starts_with(prefix))
        };
        for (name, _) in std::env::vars_os().filter(|(name, _)| of_a_job(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        Ok(command)
    }

    /// `rocprof-rs` with these flags, which are split at spaces.
    pub fn profiler(&self, gpus: &str, flags: &str) -> Result<Command> {
        let mut command = self.command(gpus, &self.built.profiler)?;
        command.args(flags.split_whitespace());
        Ok(command)
    }

    /// The command that profiles `app` into `out/run_*`, with mangled names as the log has them.
    pub fn profiling(
        &self,
        gpus: &str,
        flags: &str,
        app: &Path,
        arguments: &[&dyn AsRef<OsStr>],
    ) -> Result<Command> {
        let mut command =
            self.profiler(gpus, &format!("-d out -o run -M --kernel-trace {flags}"))?;
        if !flags.contains("--backend") {
            command.args(["--backend", self.stack.backend()]);
        }
        if self.stack == Stack::Rocm63 {
            command.arg("--rocm-root").arg(&self.rocm().runtime.root);
        }
        command
            .arg("--")
            .arg(app)
            .args(arguments.iter().map(|argument| argument.as_ref()));
        Ok(command)
    }

    /// Profiles `app`, which must succeed, and checks the files against the virtual GPU's log.
    pub fn profile(
        &self,
        gpus: &str,
        flags: &str,
        app: &Path,
        arguments: &[&dyn AsRef<OsStr>],
    ) -> Result<Profile> {
        let finished = self.profiling(gpus, flags, app, arguments)?.succeed()?;
        let profile = self.check(finished)?;
        let is_as_asked =
            flags.contains("--backend") || profile.run["backend"] == self.stack.backend();
        assert!(is_as_asked, "{}", profile.finished.stderr);
        Ok(profile)
    }

    /// Checks that the files in `out` hold exactly what the virtual GPU ran.
    pub fn check(&self, finished: Finished) -> Result<Profile> {
        let truth = self.truth()?;
        let trace = self.table("out/run_kernel_trace.csv")?;
        let run = self.run_json()?;
        assert!(run["complete"] == true, "{}", finished.stderr);
        let is_older = run["older_files"]
            .to_string()
            .contains("run_counter_collection.csv");
        let counters = self
            .table("out/run_counter_collection.csv")
            .ok()
            .filter(|_| !is_older);
        truth.check(&trace, counters.as_ref());
        Ok(Profile {
            finished,
            truth,
            trace,
            counters: counters.unwrap_or_default(),
            run,
        })
    }

    /// Profiles `app`, which must succeed, into `out/run_*` with only these flags. Returns the
    /// profiler's standard error.
    pub fn profile_with(
        &self,
        gpus: &str,
        flags: &str,
        app: &str,
        arguments: &[&dyn AsRef<OsStr>],
    ) -> Result<String> {
        let mut command = self.profiler(
            gpus,
            &format!(
                "-d out -o run -T --backend {} {flags} --",
                self.stack.backend()
            ),
        )?;
        let finished = command
            .arg(self.app(app)?)
            .args(arguments.iter().map(|argument| argument.as_ref()))
            .succeed()?;
        assert_eq!(self.truth()?.mistakes, [""; 0]);
        Ok(finished.stderr)
    }

    /// The message of a command line that must be refused before the application starts.
    pub fn refused_launch(&self, gpus: &str, flags: &str) -> Result<String> {
        let finished = self
            .profiler(gpus, &format!("{flags} -- touch started"))?
            .finish()?;
        assert!(
            finished.status.code() == Some(2) && !self.path("started").exists(),
            "{flags}: {}",
            finished.stderr
        );
        Ok(finished.stderr)
    }
}
