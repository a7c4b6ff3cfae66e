//! Calls, markers, copies and allocations.

mod calls;
pub mod markers;
