//! The application's process: starting it, passing signals on, and ending the way it did.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};
use nix::libc;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

/// Signals that would end the launcher, and that are meant for the application.
const PASSED_ON: [Signal; 6] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];

pub struct Application {
    pid: Pid,
    signals: SignalFd,
}

pub struct Ended {
    status: ExitStatus,
    /// Whether processes that it started are still running.
    pub left_children: bool,
    interrupts: SignalFd,
}

impl Application {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let watched: SigSet = PASSED_ON.into_iter().chain([Signal::SIGCHLD]).collect();
        let mask = watched.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let signals = SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC)?;
        // Orphans then become our children, which tells whether any are left.
        let _ = nix::sys::prctl::set_child_subreaper(true);
        // SAFETY: no handler is installed, and the closure makes only async-signal-safe calls.
        unsafe {
            // If it is ignored, the kernel throws the application's status away.
            let on_child = signal::signal(Signal::SIGCHLD, SigHandler::SigDfl)?;
            command.pre_exec(move || {
                signal::signal(Signal::SIGCHLD, on_child)?;
                Ok(mask.thread_set_mask()?)
            });
        }
        Ok(Self { pid: Pid::from_raw(command.spawn()?.id() as i32), signals })
    }

    pub fn wait(self) -> Result<Ended> {
        loop {
            let (status, left_children) = self.reap();
            if let Some(status) = status {
                let interrupts =
                    SignalFd::with_flags(&Signal::SIGINT.into(), SfdFlags::SFD_NONBLOCK)?;
                let ended = Ended { status, left_children, interrupts };
                // A Ctrl-C that is still pending was the application's, not the merge's.
                ended.was_interrupted();
                return Ok(ended);
            }
            let Some(received) =
                self.signals.read_signal().context("cannot wait for the application")?
            else {
                continue;
            };
            // The terminal's signals come from the kernel, and have reached the application already.
            let signal = Signal::try_from(received.ssi_signo as i32)?;
            if signal != Signal::SIGCHLD && received.ssi_code != libc::SI_KERNEL {
                let _ = signal::kill(self.pid, signal);
            }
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
    /// Whether Ctrl-C has been pressed since this was last asked.
    pub fn was_interrupted(&self) -> bool {
        matches!(self.interrupts.read_signal(), Ok(Some(_)))
    }

    /// Returns the application's exit status, or dies of the signal that it died of.
    pub fn end_likewise(self) -> ExitCode {
        let Some(number) = self.status.signal() else {
            return ExitCode::from(self.status.code().unwrap_or(1) as u8);
        };
        // A core of ours would overwrite the application's.
        let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
        let _ = nix::sys::prctl::set_dumpable(false);
        // SAFETY: the set is initialised before use, and the default action needs no handler.
        unsafe {
            let mut only = std::mem::zeroed();
            libc::sigemptyset(&mut only);
            libc::sigaddset(&mut only, number);
            libc::signal(number, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_UNBLOCK, &only, std::ptr::null_mut());
            libc::raise(number);
        }
        ExitCode::from(128 + number as u8)
    }
}
