//! Hardware counters and derived metrics: what there is, what a request needs, how that packs into
//! passes, and what the values come to.
#![forbid(unsafe_code)]

mod builtin;
mod catalog;
mod corrections;
mod definitions;
pub mod document;
mod evaluate;
mod expression;
mod planner;
mod preset;
mod wanted;

pub use builtin::{ARCHITECTURES, CONSTANTS, slots};
pub use catalog::{Catalog, Event, Library, Metric, nearest};
pub use definitions::{Definition, Source};
pub use evaluate::{DIMENSIONS, Position, Program, Shape};
pub use expression::{Expr, Resolution};
pub use planner::{accumulated_twice, pack, slots_taken};
pub use preset::Preset;
pub use wanted::{Wanted, split_names};
