//! What a shard holds. Each type is encoded by position, so its order of fields and variants is
//! part of the format.

mod counters;
pub mod cpu;
mod dispatch;
mod event;
mod ids;
mod kernel;
mod notice;
mod process;
mod record;

pub use counters::*;
pub use dispatch::*;
pub use event::*;
pub use ids::*;
pub use kernel::*;
pub use notice::*;
pub use process::*;
pub use record::*;
