//! The part of a caller's stack that may hold a function's arguments.

use std::cell::Cell;
use std::mem::MaybeUninit;

use nix::errno::Errno;

const PAGE: usize = 4096;

/// `hsa_ext_program_finalize` takes the most, with a struct of 144 bytes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Stack([MaybeUninit<u64>; 20]);

impl Stack {
    /// A fibre's first function is so near the top of its stack that part of this may lie beyond it. That part is left out.
    ///
    /// # Safety
    /// `stack` is just above a return address.
    #[inline]
    pub unsafe fn copy(stack: *const Self) -> Self {
        let next_page = stack.addr().next_multiple_of(PAGE);
        let before = next_page - stack.addr();
        if before >= size_of::<Self>() || is_readable(next_page) {
            // SAFETY: all of it is on the return address's page, or on one that can be read.
            return unsafe { stack.read() };
        }
        let mut copy = Self([MaybeUninit::uninit(); 20]);
        // SAFETY: these bytes are on the return address's page, and fewer than `copy` has.
        unsafe { (&raw mut copy).cast::<u8>().copy_from_nonoverlapping(stack.cast(), before) };
        copy
    }
}

/// The last page that was readable is remembered, so that a loop of calls asks the kernel once.
#[cold]
fn is_readable(page: usize) -> bool {
    thread_local!(static KNOWN: Cell<usize> = const { Cell::new(0) });
    if KNOWN.get() != page {
        let (errno, call) = (Errno::last_raw(), libc::FUTEX_CMP_REQUEUE | libc::FUTEX_PRIVATE_FLAG);
        // SAFETY: the kernel checks the address and compares the word there. It wakes and moves no waiter.
        let outcome = unsafe { libc::syscall(libc::SYS_futex, page, call, 0, 0usize, page, 0) };
        if Errno::result(outcome) != Err(Errno::EFAULT) {
            KNOWN.set(page);
        }
        Errno::set_raw(errno);
    }
    KNOWN.get() == page
}
