//! Two reports side by side.

mod changes;
mod pairing;

pub use changes::{Change, Diff, Verdict};
