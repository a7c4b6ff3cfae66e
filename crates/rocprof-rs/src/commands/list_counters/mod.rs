//! Listing counters, for `rocprof-rs list-counters` and for `--list-avail`.

pub mod command;
mod entries;
pub mod rocprofv3_layout;
