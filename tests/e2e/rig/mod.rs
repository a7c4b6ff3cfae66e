//! What the tests share. Each test gets a [`Case`], to which most of these modules add methods.

mod apps;
mod case;
mod cluster;
pub mod formats;
mod made_up;
mod needs;
mod offline;
mod once;
mod other_tools;
mod profiling;
pub mod rocm10;
mod run;
mod scripted;
mod stack;
mod steps;
mod table;
mod truth;

pub use apps::{input, source};
pub use case::Case;
pub use cluster::Cluster;
pub use made_up::MadeUpKernel;
pub use needs::{Skip, is_full_suite, needs_perf_events, reference, sdk_root, skip};
pub use once::rocm_6_3;
pub use profiling::Profile;
pub use run::{Finished, Run, assert_says, pid_of, wait_for};
pub use stack::Stack;
pub use table::{Row, Table};
pub use truth::{KernelRun, Truth};
