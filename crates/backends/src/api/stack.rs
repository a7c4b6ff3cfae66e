//! The part of a caller's stack that may hold a function's arguments.

use std::mem::MaybeUninit;

use rocm::MOST_STACK_WORDS;

use crate::process::readable::{PAGE, is_readable};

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
