//! Running subcommands on a machine with no ROCm and no GPU.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::Result;

use super::case::Case;
use super::run::Run;

impl Case {
    /// `rocprof-rs` on a machine with no ROCm and no GPU. The log stays as it is.
    pub fn offline(&self, words: &str) -> Command {
        let mut command = Command::new(&self.built.profiler);
        command
            .env_clear()
            .current_dir(self.path(""))
            .args(words.split_whitespace());
        command
    }

    pub fn merge(&self, flags: &str) -> Command {
        self.offline(&format!("merge {flags}"))
    }

    /// What a subcommand prints with `--format json`.
    pub fn json_of(&self, subcommand: &str, path: impl AsRef<OsStr>) -> Result<serde_json::Value> {
        Ok(serde_json::from_str(
            &self
                .offline(subcommand)
                .arg(path)
                .args(["--format", "json"])
                .succeed()?
                .stdout,
        )?)
    }

    /// The message of a subcommand that must refuse its input.
    pub fn refused_subcommand(&self, words: &str) -> Result<String> {
        let finished = self.offline(words).finish()?;
        assert!(
            finished.status.code() == Some(2) && finished.stdout.is_empty(),
            "{words}: {}{}",
            finished.status,
            finished.stderr
        );
        Ok(finished.stderr)
    }
}
