//! Answers from a profile: where the time went, what to try, and what changed.
#![forbid(unsafe_code)]

pub mod diff;
mod findings;
mod host;
mod html;
mod idle;
mod profile;
mod report;
mod sources;
mod stats_csv;
pub mod units;

pub use findings::Finding;
pub use host::HostReport;
pub use html::page;
pub use profile::Profile;
pub use report::{KernelReport, Report};
pub use sources::{Source, find};
pub use stats_csv::stats_csv;
