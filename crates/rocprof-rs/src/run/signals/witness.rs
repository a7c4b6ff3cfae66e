//! Telling a signal for the launcher alone from one that the application got too.
//!
//! A terminal, `kill -- -GROUP`, mpirun and SLURM each signal many processes, and the receiver cannot
//! tell. So an idle child stands beside the application and reports what it gets.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use nix::sys::signalfd::SignalFd;

/// Not ours, so that `pkill rocprof-rs` is not taken for a signal to all.
const NAME: &str = "signal-witness";
/// The most that a sender is taken to need from one process to the next.
const SPREAD: Duration = Duration::from_millis(200);

pub struct Witness {
    child: Child,
    /// Signals that it has reported, and when they were read.
    seen: Vec<(u8, Instant)>,
}

/// In a process that was started as a witness, this is all that runs.
pub fn serve_if_asked() {
    if std::env::args_os().next().is_none_or(|name| name != NAME) {
        return;
    }
    let _ = nix::sys::prctl::set_name(c"signal-witness");
    let signals = SignalFd::new(&super::held());
    while let Ok(Ok(Some(signal))) = signals.as_ref().map(SignalFd::read_signal) {
        let mut out = io::stdout();
        if out
            .write_all(&[signal.ssi_signo as u8])
            .and_then(|()| out.flush())
            .is_err()
        {
            break;
        }
    }
    std::process::exit(0);
}

impl Witness {
    /// The held signals must be blocked already.
    pub fn start() -> io::Result<Self> {
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0(NAME)
            .env_remove("LD_PRELOAD")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)
                    .and_then(|()| super::held().thread_block())?)
            });
        }
        Ok(Self {
            child: command.spawn()?,
            seen: Vec::new(),
        })
    }

    /// Waits until it has something to report, or `other` is readable.
    pub fn listen(&mut self, other: Option<&SignalFd>, limit: PollTimeout) {
        let reports = self.child.stdout.as_ref().map(AsFd::as_fd);
        let mut both: Vec<PollFd> = (reports.into_iter().chain(other.map(AsFd::as_fd)))
            .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
            .collect();
        if poll(&mut both, limit).is_ok() && reports.is_some() && both[0].any() == Some(true) {
            let mut bytes = [0; 64];
            match self
                .child
                .stdout
                .as_mut()
                .map(|reports| reports.read(&mut bytes))
            {
                Some(Ok(count @ 1..)) => self.seen.extend(
                    bytes[..count]
                        .iter()
                        .map(|signal| (*signal, Instant::now())),
                ),
                _ => self.child.stdout = None,
            }
        }
    }

    /// Whether it got this signal at about the same time as the launcher just did.
    pub fn got_too(&mut self, signal: u8) -> bool {
        let began = Instant::now();
        self.seen.retain(|(_, when)| when.elapsed() < 10 * SPREAD);
        loop {
            if let Some(index) = self.seen.iter().position(|(seen, _)| *seen == signal) {
                self.seen.remove(index);
                return true;
            }
            let Some(left) = SPREAD
                .checked_sub(began.elapsed())
                .filter(|_| self.child.stdout.is_some())
            else {
                return false;
            };
            self.listen(
                None,
                PollTimeout::try_from(left).unwrap_or(PollTimeout::ZERO),
            );
        }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // If it was killed, the launcher may have collected it, and its id is free again.
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}
