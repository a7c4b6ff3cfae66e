//! Running a command to its end, under a time limit that turns a hang into a failure.

use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

const TIME_LIMIT: Duration = Duration::from_secs(150);

pub struct Finished {
    pub pid: u32,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

pub fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id() as i32)
}

pub trait Run {
    /// Runs the command in a process group of its own, and calls `meanwhile` once it has started.
    fn finish_with(&mut self, meanwhile: impl FnOnce(&mut Child) -> Result<()>)
    -> Result<Finished>;

    fn finish(&mut self) -> Result<Finished> {
        self.finish_with(|_| Ok(()))
    }

    fn succeed(&mut self) -> Result<Finished> {
        let finished = self.finish()?;
        ensure!(
            finished.status.success(),
            "{}:\n{}{}",
            finished.status,
            finished.stdout,
            finished.stderr
        );
        Ok(finished)
    }
}

impl Run for Command {
    fn finish_with(
        &mut self,
        meanwhile: impl FnOnce(&mut Child) -> Result<()>,
    ) -> Result<Finished> {
        let mut outputs = [tempfile::tempfile()?, tempfile::tempfile()?];
        self.stdin(Stdio::piped())
            .stdout(outputs[0].try_clone()?)
            .stderr(outputs[1].try_clone()?);
        let mut child = self.process_group(0).spawn()?;
        let outcome = meanwhile(&mut child).and_then(|()| {
            drop(child.stdin.take());
            wait_for("the command to end", || child.try_wait().ok().flatten())
        });
        if outcome.is_err() {
            killpg(pid_of(&child), Signal::SIGKILL)?;
            child.wait()?;
        }
        let [stdout, stderr] = outputs.each_mut().map(|file| {
            let mut bytes = Vec::new();
            let _ = file.rewind().and_then(|()| file.read_to_end(&mut bytes));
            String::from_utf8_lossy(&bytes).into_owned()
        });
        match outcome {
            Ok(status) => Ok(Finished {
                pid: child.id(),
                status,
                stdout,
                stderr,
            }),
            Err(error) => bail!("{error}\n{stdout}{stderr}"),
        }
    }
}

/// Polls until `ready` gives something.
pub fn wait_for<T>(what: &str, mut ready: impl FnMut() -> Option<T>) -> Result<T> {
    let began = Instant::now();
    while began.elapsed() < TIME_LIMIT {
        if let Some(value) = ready() {
            return Ok(value);
        }
        thread::sleep(Duration::from_millis(5));
    }
    bail!("gave up waiting for {what}")
}

#[track_caller]
pub fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}
