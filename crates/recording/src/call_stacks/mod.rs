//! Call stacks with their names: those of CPU samples, and those that launched kernels and copies.

mod call_tree;
mod launch_stacks;
mod names;
mod site;
mod stacks;
mod torch;

pub use call_tree::CallTree;
pub(crate) use names::FrameNames;
pub use site::LaunchSite;
pub(crate) use site::is_library_source;
pub(crate) use stacks::file_name;
pub use stacks::{Frame, Stacks};

/// The category of the events that hold launch stacks in rocpd.
pub const ROCPD_CATEGORY: &str = "LAUNCH_STACK";
