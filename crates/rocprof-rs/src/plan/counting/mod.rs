//! From the counters that jobs name to the passes that collect them. `planner` takes the steps:
//! look the names up (`catalogs`), sort the GPUs into `kinds`, pack events into groups (`packing`)
//! and turn the groups into passes (`schedule`).

mod catalogs;
mod complaints;
pub mod definitions;
pub mod dry_run;
pub mod error;
mod kinds;
mod packing;
pub mod planner;
pub mod schedule;
