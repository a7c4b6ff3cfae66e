//! Telling a signal for the launcher alone from one that the application got too.
//!
//! A terminal, `kill -- -GROUP`, mpirun and SLURM each signal many processes, and the receiver
//! cannot tell. So an idle child stands beside the application and reports what it gets.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use nix::sys::signalfd::SignalFd;

use super::signals;

/// The child's name. It is not rocprof-rs, so that `pkill rocprof-rs` does not look like a signal
/// to the whole group.
const NAME: &str = "signal-witness";
/// The longest that a sender is taken to need between signalling one process and the next.
const SPREAD: Duration = Duration::from_millis(200);

pub struct GroupSignalProbe {
    child: Child,
    /// The signals that the child has reported, and when each report was read.
    seen: Vec<(u8, Instant)>,
}

/// If this process was started as the probe's child, reports each signal on stdout and never
/// returns.
pub fn serve_if_asked() {
    if std::env::args_os().next().is_none_or(|name| name != NAME) {
        return;
    }
    // The name is only for `ps` and `pkill`.
    let _ = nix::sys::prctl::set_name(c"signal-witness");
    let received = SignalFd::new(&signals::held());
    while let Ok(Ok(Some(signal))) = received.as_ref().map(SignalFd::read_signal) {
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

impl GroupSignalProbe {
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
                    .and_then(|()| signals::held().thread_block())?)
            });
        }
        Ok(Self {
            child: command.spawn()?,
            seen: Vec::new(),
        })
    }

    /// Waits until the child has something to report, or `other` is readable.
    pub fn listen(&mut self, other: Option<&SignalFd>, limit: PollTimeout) {
        let reports = self.child.stdout.as_ref().map(AsFd::as_fd);
        let mut both: Vec<PollFd> = (reports.into_iter().chain(other.map(AsFd::as_fd)))
            .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
            .collect();
        let has_report =
            poll(&mut both, limit).is_ok() && reports.is_some() && both[0].any() == Some(true);
        let Some(reports) = self.child.stdout.as_mut().filter(|_| has_report) else {
            return;
        };
        let mut numbers = [0; 64];
        match reports.read(&mut numbers) {
            Ok(count @ 1..) => {
                let now = Instant::now();
                self.seen
                    .extend(numbers[..count].iter().map(|number| (*number, now)));
            }
            // The child has died.
            _ => self.child.stdout = None,
        }
    }

    /// Whether the child got `signal` at about the time that the launcher did, which is now.
    pub fn has_also_received(&mut self, signal: u8) -> bool {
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

impl Drop for GroupSignalProbe {
    fn drop(&mut self) {
        // If the child was killed, the launcher may have reaped it, and its id is free again.
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}
