//! The application's process: starting it, passing signals on, and ending the way it did.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use nix::libc;
use nix::poll::PollTimeout;
use nix::sys::signal::Signal;
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::unistd::{Pid, getpgid, getpgrp};

use super::group_signal_probe::GroupSignalProbe;
use super::signals::{self, InheritedSignals};
use crate::terminal::failure::Failure;
use crate::terminal::messages;

pub struct Application {
    pid: Pid,
    signals: SignalFd,
    /// `None` if the probe cannot be started, as without /proc.
    probe: Option<GroupSignalProbe>,
}

pub struct Ended {
    pub status: ExitStatus,
    /// Whether processes that the application started are still running.
    pub left_children: bool,
    /// Whether the launcher got a signal that asks it to stop.
    pub was_asked_to_stop: bool,
}

/// `words` is not empty.
pub fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// Replaces this process with the application, for a rank that is not to be profiled. It returns
/// only if that fails.
pub fn exec_unprofiled(words: &[OsString]) -> Failure {
    let mut command = command(words);
    // SAFETY: the function makes only an async-signal-safe call.
    let cause = unsafe { command.pre_exec(signals::restore_pipe) }.exec();
    Failure::CannotRun {
        program: words[0].clone(),
        cause,
    }
}

impl Application {
    pub fn start(mut command: Command, inherited: InheritedSignals) -> io::Result<Self> {
        let signals = SignalFd::with_flags(
            &signals::held(),
            SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK,
        )?;
        // Orphans then become the launcher's children, which tells whether any are left.
        if let Err(error) = nix::sys::prctl::set_child_subreaper(true) {
            messages::trace(format!("cannot adopt the application's orphans: {error}"));
        }
        // SAFETY: the closure makes only async-signal-safe calls.
        unsafe {
            command.pre_exec(move || {
                // SIGKILL cannot be passed on, and whoever sends it to the launcher means the
                // application.
                nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
                inherited.restore()
            });
        }
        let pid = Pid::from_raw(command.spawn()?.id() as i32);
        // The probe starts second, so that it never gets a signal that the application came too
        // late for.
        let probe = GroupSignalProbe::start()
            .inspect_err(|error| messages::trace(format!("cannot start signal-witness: {error}")));
        Ok(Self {
            pid,
            signals,
            probe: probe.ok(),
        })
    }

    pub fn id(&self) -> u32 {
        self.pid.as_raw() as u32
    }

    pub fn wait(mut self) -> io::Result<Ended> {
        let mut was_asked_to_stop = false;
        let status = loop {
            if let (Some(status), _) = self.reap() {
                break status;
            }
            match (self.signals.read_signal()?, &mut self.probe) {
                (Some(received), _) => {
                    was_asked_to_stop |= signals::asks_to_stop(received.ssi_signo as i32);
                    self.pass_on(&received);
                }
                (None, Some(probe)) => probe.listen(Some(&self.signals), PollTimeout::NONE),
                (None, None) => std::thread::sleep(std::time::Duration::from_millis(10)),
            }
        };
        self.probe = None;
        Ok(Ended {
            status,
            left_children: self.reap().1,
            was_asked_to_stop: was_asked_to_stop || signals::is_stop_pending(),
        })
    }

    fn pass_on(&mut self, received: &siginfo) {
        let number = received.ssi_signo as i32;
        if number == libc::SIGCHLD || received.ssi_pid == std::process::id() {
            return;
        }
        let went_to_group = match &mut self.probe {
            Some(probe) => probe.has_also_received(number as u8),
            None => received.ssi_code == libc::SI_KERNEL,
        };
        // An application in a group of its own missed the signal. Unprofiled, it would have led the
        // group that got it.
        if !went_to_group || getpgid(Some(self.pid)).is_ok_and(|group| group != getpgrp()) {
            // SAFETY: `kill` takes plain numbers. nix's wrapper lacks real-time signals.
            unsafe { libc::kill(self.pid.as_raw(), number) };
        }
    }

    /// Collects every child that has ended. Returns the application's status, and whether others
    /// run on.
    fn reap(&self) -> (Option<ExitStatus>, bool) {
        let mut own = None;
        loop {
            let mut status = 0;
            // SAFETY: `status` is valid for the write. nix's wrapper fails on real-time signals.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                pid if pid == self.pid.as_raw() => own = Some(ExitStatus::from_raw(status)),
                pid if pid <= 0 => return (own, pid == 0),
                _ => {}
            }
        }
    }
}

impl Ended {
    /// The name of the signal that the application died of.
    pub fn fatal_signal(&self) -> Option<String> {
        let number = self.status.signal()?;
        let signal = Signal::try_from(number);
        Some(signal.map_or(format!("signal {number}"), |signal| signal.to_string()))
    }

    /// How the application failed, if it did, as in `exited with status 3`.
    pub fn failure(&self) -> Option<String> {
        match self.status.code() {
            Some(0) => None,
            Some(code) => Some(format!("exited with status {code}")),
            None => Some(format!("was killed by {}", self.fatal_signal()?)),
        }
    }

    /// Returns the application's exit status, or dies of the signal that it died of.
    pub fn end_likewise(self) -> ExitCode {
        let Some(number) = self.status.signal() else {
            return ExitCode::from(self.status.code().unwrap_or(1) as u8);
        };
        signals::die_of(number);
        // The first process of a container survives its own signals. A shell would give this
        // status.
        ExitCode::from((128 + number) as u8)
    }
}
