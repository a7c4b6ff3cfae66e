//! Recording the last dispatches before the process ends, or replaces itself.
//!
//! An application's synchronise returns before the tool has seen the completion, so each way of ending waits for it, for
//! a bounded time. This runs in signal handlers and after `vfork`, so it takes no lock and allocates nothing.

pub use crate::trace::calls::note_exit;

pub extern "C" fn finish() {
    crate::contained(|| {
        crate::trace::in_flight::finish();
        crate::hsa::finish();
        crate::sdk::finish();
        crate::device::sampler::finish();
    });
}

/// Has `exit` wait before it destroys whatever was created up to now.
pub fn finish_at_exit() {
    // SAFETY: neither of the libraries that have this is ever unloaded.
    unsafe { libc::atexit(finish) };
}
