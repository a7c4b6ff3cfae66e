//! The launcher's own signals. It blocks nearly all, so as to pass them on, and gives the
//! application the state of signals that it would have had unprofiled.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::libc;
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};

/// The signals of job control, and the launcher's own faults, act on the launcher itself.
const NOT_HELD: [Signal; 8] = [
    Signal::SIGTSTP,
    Signal::SIGTTIN,
    Signal::SIGTTOU,
    Signal::SIGCONT,
    Signal::SIGSEGV,
    Signal::SIGBUS,
    Signal::SIGFPE,
    Signal::SIGILL,
];

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust ignores SIGPIPE before `main`, so what the application is to inherit is noted earlier.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_PIPE: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: all zeros is a valid sigaction, and a null action only asks.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
            PIPE_WAS_IGNORED.store(action.sa_sigaction == libc::SIG_IGN, Relaxed);
        }
    }
    note
};

/// The signals that the launcher blocks and passes on.
pub fn held() -> SigSet {
    let mut all = SigSet::all();
    NOT_HELD.into_iter().for_each(|signal| all.remove(signal));
    all
}

/// Whether a signal means that no further pass should begin. SLURM warns of the time limit with any
/// that the user picks.
pub fn asks_to_stop(number: i32) -> bool {
    ![
        libc::SIGCHLD,
        libc::SIGWINCH,
        libc::SIGURG,
        libc::SIGPIPE,
        libc::SIGXFSZ,
    ]
    .contains(&number)
}

/// Whether a signal that asks to stop has come, and has not been read.
pub fn is_stop_pending() -> bool {
    // SAFETY: all zeros is a valid set, and both calls are given it.
    unsafe {
        let mut pending = std::mem::zeroed();
        libc::sigpending(&mut pending);
        (1..=libc::SIGRTMAX())
            .any(|number| asks_to_stop(number) && libc::sigismember(&pending, number) == 1)
    }
}

/// The state of signals that the launcher was started with.
#[derive(Clone, Copy)]
pub struct InheritedSignals {
    mask: SigSet,
    on_child: SigHandler,
}

impl InheritedSignals {
    /// Blocks the held signals. Until the application starts they wait, and are then passed on.
    pub fn hold() -> io::Result<Self> {
        let mask = held().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // While SIGCHLD is ignored, the kernel throws a child's status away.
        // SAFETY: the default action involves no handler.
        let on_child = unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        Ok(Self { mask, on_child })
    }

    /// Puts the state back. It is async-signal-safe, for use between `fork` and `exec`.
    pub fn restore(self) -> io::Result<()> {
        // SAFETY: an action that survived `exec` is the default or ignoring, and so no handler.
        unsafe { signal::signal(Signal::SIGCHLD, self.on_child) }?;
        restore_pipe()?;
        Ok(self.mask.thread_set_mask()?)
    }
}

/// Ignores SIGPIPE again if the launcher was started that way. `Command` resets it for its child.
pub fn restore_pipe() -> io::Result<()> {
    if PIPE_WAS_IGNORED.load(Relaxed) {
        // SAFETY: no handler is installed.
        unsafe { signal::signal(Signal::SIGPIPE, SigHandler::SigIgn) }?;
    }
    Ok(())
}

/// Ends this process by the signal with this number.
pub fn die_of(number: i32) {
    // The launcher's core file would overwrite the application's. Either call prevents it.
    let _ = nix::sys::resource::setrlimit(nix::sys::resource::Resource::RLIMIT_CORE, 0, 0);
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
}
