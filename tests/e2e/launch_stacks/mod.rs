//! `--launch-stacks`. The truth is the place that each launch prints of itself.

mod native;
mod python;
mod recorded;
