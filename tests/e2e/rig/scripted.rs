//! Running tests/apps/scripted.hip.

use anyhow::Result;

use super::case::Case;
use super::run::{Finished, Run};

impl Case {
    /// Profiles these steps into `out/run_*`. In them, `on` and `off` stand for `rocprof-rs
    /// control`.
    pub fn script(&self, gpus: &str, flags: &str, steps: &str) -> Result<Finished> {
        let step = |step: &str| match step {
            "on" => "sh=\"$PROFILER\" control start out".to_owned(),
            "off" => "sh=\"$PROFILER\" control stop out".to_owned(),
            _ => step.to_owned(),
        };
        let _ = std::fs::remove_dir_all(self.path("out"));
        let flags = format!(
            "-d out -o run -T --backend {} {flags} --",
            self.stack.backend()
        );
        let mut command = self.profiler(gpus, &flags)?;
        command
            .env("PROFILER", &self.built.profiler)
            .arg(self.app("scripted.hip")?);
        command.args(steps.split_whitespace().map(step)).finish()
    }
}
