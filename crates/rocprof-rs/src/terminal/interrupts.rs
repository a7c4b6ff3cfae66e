//! Noticing Ctrl-C during a merge, which can then stop without leaving half-written files.

use std::io;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

pub struct Interrupts(SignalFd);

impl Interrupts {
    /// Blocks SIGINT. A SIGINT that is pending already was for the application, and is dropped.
    pub fn watch() -> io::Result<Self> {
        // With SIGXFSZ blocked, a file that grows past the limit is an error like any other.
        SigSet::from_iter([Signal::SIGINT, Signal::SIGXFSZ]).thread_block()?;
        let signals = SignalFd::with_flags(&Signal::SIGINT.into(), SfdFlags::SFD_NONBLOCK)?;
        let interrupts = Self(signals);
        interrupts.was_pressed();
        Ok(interrupts)
    }

    /// Whether Ctrl-C was pressed since the last call.
    pub fn was_pressed(&self) -> bool {
        matches!(self.0.read_signal(), Ok(Some(_)))
    }
}
