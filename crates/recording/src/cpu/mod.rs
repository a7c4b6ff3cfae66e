//! What a launcher sampled of its application's threads.

mod call_tree;
mod profile;
mod stacks;

pub use call_tree::CallTree;
pub use profile::{CpuProfile, Thread};
pub use stacks::{Frame, Stacks};
