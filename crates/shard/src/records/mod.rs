//! What a shard holds. Each type is encoded by position, so its order of fields and variants is
//! part of the format.

mod counters;
pub mod cpu;
mod dispatch;
mod event;
mod ids;
mod kernel;
mod launch_stack;
mod notice;
mod pc_sampling;
mod power;
mod process;
mod record;

pub use counters::*;
pub use dispatch::*;
pub use event::*;
pub use ids::*;
pub use kernel::*;
pub use launch_stack::*;
pub use notice::*;
pub use pc_sampling::*;
pub use power::*;
pub use process::*;
pub use record::*;
