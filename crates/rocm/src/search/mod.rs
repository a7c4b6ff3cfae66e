//! The folders in which ROCm is looked for, in the order that docs/installing.md states.
//!
//! Every rank of a job searches at once, so this runs no program and lists only small folders.

mod environment;
mod order;
mod program;
mod python;

pub use order::{folders, folders_of_this_process, folders_under};
