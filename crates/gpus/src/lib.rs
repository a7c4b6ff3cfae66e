//! What is known about each AMD GPU architecture: registers, waves, LDS and counters.
//!
//! To add a GPU, add a row to `table.rs`.
//!
//! ```
//! let mi300 = rocprof_gpus::Arch::parse("gfx942:xnack-").unwrap();
//! assert_eq!(mi300.facts().waves_per_simd, 8);
//! ```
#![forbid(unsafe_code)]

mod arch;
mod facts;
mod table;

pub use arch::{Arch, without_revision};
pub use facts::{Agprs, ComputeUnit, Counting, Facts, PowerLevel, Sgprs};
pub use table::{counter_table, with_counter_table};
