//! Recording the last dispatches before the process ends or replaces itself, and telling its shard once it does.
//!
//! An application's synchronise returns before the tool has seen the completion, so each way of ending waits for it, for
//! a bounded time. The process may record on after such a wait, so the shard is finished only at the very end.
//! This runs in signal handlers and after `vfork`, so it takes no lock and allocates nothing.

use std::process;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use shard::{ShardWriter, Uncancellable};

pub use crate::trace::calls::note_exit;

/// The newest shard, and the process that it belongs to. They are never freed.
static SHARD: AtomicPtr<(Arc<ShardWriter>, u32)> = AtomicPtr::new(null_mut());

/// `None` in a child too, which shares this memory or a copy of it but must not write the shard.
pub(crate) fn own_shard() -> Option<&'static ShardWriter> {
    // SAFETY: what it points to is never freed.
    let (shard, pid) = unsafe { SHARD.load(Ordering::Acquire).as_ref() }?;
    (*pid == process::id()).then_some(shard)
}

/// Makes `shard` the one that ends with the process. That of a runtime which has shut down ends now.
pub(crate) fn adopt(shard: &Arc<ShardWriter>) {
    let earlier = own_shard();
    SHARD.store(
        Box::leak(Box::new((Arc::clone(shard), process::id()))),
        Ordering::Release,
    );
    earlier.into_iter().for_each(ShardWriter::finish);
}

/// Waits for what is in flight.
pub extern "C" fn finish() {
    let _uncancellable = Uncancellable::begin();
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

/// For the last moment of the process, after which none of the application's code runs.
pub fn conclude() {
    let _uncancellable = Uncancellable::begin();
    crate::contained(|| own_shard().into_iter().for_each(ShardWriter::finish));
}

/// Calls one of the `exec` family. If that returns, the process is recorded as before.
pub fn around_exec(exec: impl FnOnce() -> libc::c_int) -> libc::c_int {
    let Some(shard) = own_shard() else {
        return exec();
    };
    let _uncancellable = Uncancellable::begin();
    finish();
    let (status, errno) = shard.finish_during(|| (exec(), nix::errno::Errno::last_raw()));
    crate::sdk::go_on();
    nix::errno::Errno::set_raw(errno);
    status
}
