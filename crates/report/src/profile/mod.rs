//! What a report keeps of a stream of items, whatever that was read from.

mod builder;
mod call_kinds;
mod idle;
mod launches;
mod name_table;
mod narrowing;
mod power;
mod selection;
mod sources;
mod stretches;
mod threads;
mod timeline;
mod whole;

pub use builder::ProfileBuilder;
pub(crate) use call_kinds::CallKind;
pub(crate) use idle::IdleTime;
pub(crate) use launches::{LaunchTimes, without_number};
pub use narrowing::NarrowedBuilder;
pub(crate) use power::{PowerSample, Socket};
pub use selection::{Selection, SelectionError};
pub(crate) use stretches::{Stretch, Stretches, hull};
pub(crate) use threads::{SampledThreads, Thread, ThreadSample};
pub(crate) use timeline::{Lane, LaneKind, Point, Slice, Timeline};
pub use whole::Profile;
