//! Joining the passes of an application that was run several times, for different counters.

mod alignment;
mod join;
mod mismatches;
mod pairing;

pub use join::Join;
pub use mismatches::Mismatches;
pub use pairing::pair_processes;
