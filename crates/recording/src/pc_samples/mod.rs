//! PC samples: each one's dispatch and instruction, and the tables that they refer to.

mod dispatches;
mod listings;
mod sample;
mod tables;

pub(crate) use dispatches::{Match, PlacedDispatches, SampledDispatch};
pub(crate) use listings::{Listings, Wanted};
pub use sample::{PcSample, StallReason, WaveState};
pub use tables::{PcTables, SampledKernel};
