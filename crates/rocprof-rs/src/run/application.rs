//! The application's process: starting it, passing signals on, and ending the way it did.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use nix::libc;
use nix::poll::PollTimeout;
use nix::sys::signal::Signal;
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::unistd::{Pid, getpgid, getpgrp};

use crate::run::signals::{self, Inherited, Witness};

pub struct Application {
    pid: Pid,
    signals: SignalFd,
    /// `None` if it cannot be started, as without /proc.
    witness: Option<Witness>,
}

pub struct Ended {
    pub status: ExitStatus,
    /// Whether processes that it started are still running.
    pub left_children: bool,
    /// Whether the launcher got a signal that asks it to stop.
    pub was_signalled: bool,
}

impl Application {
    pub fn start(mut command: Command, inherited: Inherited) -> io::Result<Self> {
        let signals = SignalFd::with_flags(
            &signals::held(),
            SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK,
        )?;
        // Orphans then become our children, which tells whether any are left.
        let _ = nix::sys::prctl::set_child_subreaper(true);
        // SAFETY: the closure makes only async-signal-safe calls.
        unsafe {
            command.pre_exec(move || {
                // SIGKILL cannot be passed on, and whoever sends it to us means the application.
                nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
                inherited.restore()
            });
        }
        let pid = Pid::from_raw(command.spawn()?.id() as i32);
        // Second, so that it never gets a signal which the application came too late for.
        Ok(Self {
            pid,
            signals,
            witness: Witness::start().ok(),
        })
    }

    pub fn id(&self) -> u32 {
        self.pid.as_raw() as u32
    }

    pub fn wait(mut self) -> io::Result<Ended> {
        let mut was_signalled = false;
        let status = loop {
            if let (Some(status), _) = self.reap() {
                break status;
            }
            match (self.signals.read_signal()?, &mut self.witness) {
                (Some(received), _) => {
                    was_signalled |= signals::asks_to_stop(received.ssi_signo as i32);
                    self.pass_on(&received);
                }
                (None, Some(witness)) => witness.listen(Some(&self.signals), PollTimeout::NONE),
                (None, None) => std::thread::sleep(std::time::Duration::from_millis(10)),
            }
        };
        self.witness = None;
        Ok(Ended {
            status,
            left_children: self.reap().1,
            was_signalled: was_signalled || signals::is_one_pending(),
        })
    }

    fn pass_on(&mut self, received: &siginfo) {
        let number = received.ssi_signo as i32;
        if number == libc::SIGCHLD || received.ssi_pid == std::process::id() {
            return;
        }
        let went_to_all = match &mut self.witness {
            Some(witness) => witness.got_too(number as u8),
            None => received.ssi_code == libc::SI_KERNEL,
        };
        // An application that has left the group would have led it, unprofiled.
        if !went_to_all || getpgid(Some(self.pid)).is_ok_and(|group| group != getpgrp()) {
            // SAFETY: it takes plain numbers. nix's wrapper lacks real-time signals.
            unsafe { libc::kill(self.pid.as_raw(), number) };
        }
    }

    /// Collects every child that has ended. Returns the application's status, and whether others run on.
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
    /// Returns the application's exit status, or dies of the signal that it died of.
    pub fn end_likewise(self) -> ExitCode {
        self.status.signal().into_iter().for_each(signals::die_of);
        ExitCode::from(
            self.status
                .code()
                .or(self.status.signal().map(|number| 128 + number))
                .unwrap_or(1) as u8,
        )
    }
}
