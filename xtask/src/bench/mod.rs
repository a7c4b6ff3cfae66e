//! `cargo xtask bench`: what profiling costs the host, beside rocprofv3 where that is installed.

mod additions;
mod page;
mod parts;
mod pc_samples;
mod results;
mod testbed;

pub use parts::{Options, run};
