//! Two reports side by side.

mod changes;
mod pairing;
mod renames;
mod times;

pub use changes::{Change, Diff, Verdict};
pub use times::TimeChange;
