//! Two reports side by side.

mod changes;
mod energy;
mod pairing;
mod renames;
mod times;

pub use changes::{Change, Diff, Verdict};
pub use energy::EnergyChange;
pub use times::TimeChange;
