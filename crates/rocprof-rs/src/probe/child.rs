//! Running another rocprof-rs process for a limited time, and finding out why it failed.

use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::terminal::messages::ERROR_PREFIX;

const TIME_LIMIT: Duration = Duration::from_secs(120);
const SHORTEST_POLL: Duration = Duration::from_micros(500);

#[derive(Debug, thiserror::Error)]
pub enum ChildError {
    #[error("cannot create a temporary file: {0}")]
    NoTemporaryFile(io::Error),
    #[error("it did not end within {} s", TIME_LIMIT.as_secs())]
    TimedOut,
    #[error("{}", .0.cause())]
    Failed(Finished),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

/// A child that has ended.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    /// Its stdout and stderr together.
    pub output: String,
}

impl Finished {
    /// Why the child failed: its own error message, or else its status and first line of output.
    pub fn cause(&self) -> String {
        let lines = || self.output.lines();
        if let Some(message) = lines().find_map(|line| line.strip_prefix(ERROR_PREFIX)) {
            return message.to_owned();
        }
        let first = lines().find(|line| !line.trim().is_empty());
        format!("{}: {}", self.status, first.unwrap_or("it said nothing"))
    }
}

pub fn this_program() -> io::Result<Command> {
    Ok(Command::new(env::current_exe()?))
}

/// Runs `command` in a process group of its own, which is killed at the time limit.
pub fn run(command: &mut Command) -> Result<Finished, ChildError> {
    let mut log = tempfile::tempfile().map_err(ChildError::NoTemporaryFile)?;
    command
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?)
        .process_group(0);
    let mut child = command.spawn()?;
    let began = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if began.elapsed() > TIME_LIMIT {
            killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL).map_err(io::Error::from)?;
            child.wait()?;
            return Err(ChildError::TimedOut);
        }
        thread::sleep((began.elapsed() / 16).max(SHORTEST_POLL));
    };
    let mut output = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut output)?;
    Ok(Finished {
        status,
        output: String::from_utf8_lossy(&output).into_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_the_child_s_own_error_or_else_its_first_line() {
        let cause = |script| {
            run(Command::new("sh").args(["-c", script]))
                .unwrap()
                .cause()
        };
        assert_eq!(
            cause("echo noise; echo 'rocprof-rs: error: no GPU' >&2; exit 125"),
            "no GPU"
        );
        assert_eq!(
            cause("echo; echo aborted; exit 3"),
            "exit status: 3: aborted"
        );
        assert_eq!(cause("exit 1"), "exit status: 1: it said nothing");
    }
}
