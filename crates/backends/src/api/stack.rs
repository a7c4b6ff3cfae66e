//! The part of a caller's stack that may hold a function's arguments.

use std::cell::OnceCell;
use std::mem::MaybeUninit;
use std::ops::Range;

use nix::errno::Errno;
use rocm::MOST_STACK_WORDS;

const PAGE: usize = 4096;
/// Under `ulimit -s unlimited`, the main thread's stack is said to reach down to where later
/// mappings go.
const SURELY_STACK: usize = 64 << 20;

/// As many words as any wrapped function takes on the stack.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StackArguments([MaybeUninit<u64>; MOST_STACK_WORDS]);

impl StackArguments {
    /// A fibre's first function is so near the top of its stack that some of these words may lie
    /// beyond it. Those are left out.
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
        let mut copy = Self([MaybeUninit::uninit(); MOST_STACK_WORDS]);
        // SAFETY: these bytes are on the return address's page, and fewer than `copy` has.
        unsafe {
            (&raw mut copy)
                .cast::<u8>()
                .copy_from_nonoverlapping(stack.cast(), before)
        };
        copy
    }
}

/// Whether a page can be read. The kernel is asked each time about a fibre's stack, since that may
/// have been unmapped since the last.
#[cold]
fn is_readable(page: usize) -> bool {
    thread_local!(static OWN: OnceCell<Range<usize>> = const { OnceCell::new() });
    let errno = Errno::last_raw();
    let is_readable = OWN.with(|own| own.get_or_init(own_stack).contains(&page)) || {
        let call = libc::FUTEX_CMP_REQUEUE | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the kernel checks the address and compares the word there. It wakes and moves no
        // waiter.
        let outcome = unsafe { libc::syscall(libc::SYS_futex, page, call, 0, 0usize, page, 0) };
        Errno::result(outcome) != Err(Errno::EFAULT)
    };
    Errno::set_raw(errno);
    is_readable
}

/// The pages of this thread's own stack that have another of them below. Empty if they are not
/// known.
fn own_stack() -> Range<usize> {
    let mut attributes = MaybeUninit::uninit();
    let mut bottom = std::ptr::null_mut();
    let mut size = 0;
    // SAFETY: the attributes are used, and then destroyed, only once the first call has made them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    let top = bottom.addr() + size;
    top - size.min(SURELY_STACK) + PAGE..top
}
