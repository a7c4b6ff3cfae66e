//! What stands out in a profile, and what to try. Each rule is a file and a line in `rules.rs`, and
//! docs/reports.md gives them all.

mod cache_misses;
mod finding;
mod host_bound;
mod imbalance;
mod launch_bound;
mod lds_conflicts;
mod low_occupancy;
mod rules;
mod small_grid;
mod spills;

pub use finding::Finding;
pub use rules::all;
