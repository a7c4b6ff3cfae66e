//! What a launcher sampled of its application's threads.

mod profile;

pub use profile::{CpuProfile, Thread};
