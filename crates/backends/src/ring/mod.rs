//! The hardware ring under an intercept queue, which must never be given more than fits.
//!
//! ROCr can keep the surplus itself, but 7.2 then fails an assertion or overruns a buffer. So the
//! submitting thread waits for room, and what still does not fit is kept here and written directly.

pub mod guard;
mod room;
