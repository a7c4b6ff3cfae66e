//! What a report keeps of a stream of items, whatever that was read from.

mod builder;
mod names;
mod threads;
mod timeline;
mod whole;

pub use builder::ProfileBuilder;
pub(crate) use threads::{SampledThreads, Thread, ThreadSample};
pub(crate) use timeline::{Lane, LaneKind, Point, Slice};
pub use whole::Profile;
