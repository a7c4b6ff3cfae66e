//! Programs under test start with every signal at its default and unblocked, however the suite
//! itself was started. A script's background ignores SIGINT and SIGQUIT, and `nohup` SIGHUP.

use std::ffi::c_int;
use std::process::Command;

use anyhow::Result;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use crate::rig::{Case, Run};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        programs_under_test_have_no_signal_ignored_or_blocked,
    }
}

/// Must be called before any thread starts, since threads inherit the mask.
///
/// An ignored signal gets a handler that does nothing. So the suite still survives that signal,
/// while `exec` gives its children the default.
pub fn reset() -> nix::Result<()> {
    extern "C" fn do_nothing(_: c_int) {}
    let caught = SigAction::new(
        SigHandler::Handler(do_nothing),
        SaFlags::SA_RESTART,
        SigSet::empty(),
    );
    for signal in Signal::iterator() {
        // The first two cannot be caught. Rust ignores the third, and resets it in each child.
        if [Signal::SIGKILL, Signal::SIGSTOP, Signal::SIGPIPE].contains(&signal) {
            continue;
        }
        // SAFETY: the handler does nothing.
        let before = unsafe { sigaction(signal, &caught) }?;
        if !matches!(before.handler(), SigHandler::SigIgn) {
            // SAFETY: this puts back what the process had.
            unsafe { sigaction(signal, &before) }?;
        }
    }
    SigSet::empty().thread_set_mask()
}

fn programs_under_test_have_no_signal_ignored_or_blocked(_: &Case) -> Result<()> {
    let status = Command::new("cat").arg("/proc/self/status").succeed()?;
    for key in ["SigIgn:\t", "SigBlk:\t"] {
        let mask = status
            .stdout
            .lines()
            .find_map(|line| line.strip_prefix(key));
        // The C library keeps the first real-time signals, from 32 on, for itself.
        let standard = u64::from_str_radix(mask.unwrap(), 16)? & 0x7fff_ffff;
        assert_eq!(standard, 0, "{key}{standard:x}");
    }
    Ok(())
}
