//! Answers from a stream of items: where the time went, what to try, and what changed.
//!
//! The steps are a [`Profile`], which keeps what the stream had, then its [`Metrics`], then the
//! findings and the [`diff`], and last the [`page`].
#![forbid(unsafe_code)]

pub mod diff;
mod findings;
#[cfg(test)]
mod made_up;
mod metrics;
mod page;
mod profile;
mod report;
pub mod units;

pub use findings::Finding;
pub use metrics::{CpuMetrics, KernelMetrics, Metrics};
pub use page::page;
pub use profile::{Profile, ProfileBuilder};
pub use report::Report;
