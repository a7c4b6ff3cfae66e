//! Which memory can be read without a fault.

use std::cell::{Cell, OnceCell};
use std::mem::MaybeUninit;
use std::ops::Range;

use nix::errno::Errno;

pub const PAGE: usize = 4096;
/// Under `ulimit -s unlimited`, the main thread's stack is said to reach down to where later
/// mappings go.
const SURELY_STACK: usize = 64 << 20;

thread_local!(static OWN: OnceCell<Range<usize>> = const { OnceCell::new() });

/// Reads the words of the stack that this thread is on, from `sp` up. Any other address gives
/// `None`, or whatever can safely be read there.
#[inline]
pub fn stack_reader(sp: u64) -> impl Fn(u64) -> Option<u64> {
    let own = OWN.with(|own| own.get_or_init(own_stack).clone());
    let sp = sp as usize;
    let is_on_own = own.contains(&sp);
    let checked_page = Cell::new(0);
    move |address| {
        let address = address as usize;
        let page = address - address % PAGE;
        let is_safe = address >= sp
            && address.is_multiple_of(8)
            && match is_on_own {
                true => address < own.end,
                false => page == checked_page.get() || is_readable(page),
            };
        is_safe.then(|| {
            checked_page.set(page);
            // SAFETY: the word is aligned, and its page can be read.
            unsafe { (address as *const u64).read_volatile() }
        })
    }
}

/// Whether a page can be read. The kernel is asked each time about a fibre's stack, since that may
/// have been unmapped since the last.
#[cold]
pub fn is_readable(page: usize) -> bool {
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
