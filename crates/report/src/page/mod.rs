//! `report --html` and `diff --html`: one page that needs nothing else. This folder reduces a run to
//! what a page can hold, and `scripts` draws it.

mod budget;
mod comparison;
mod document;
mod kernels;
mod lane_boxes;
mod launch_stacks;
mod listings;
mod occupancy_curves;
mod run;
mod series;
mod thread_boxes;
mod threads;
mod timeline;

pub use comparison::diff_page;
pub use run::{ShownRun, page};
