//! What a rule looks at, and what it gives.

use recording::KernelTotal;
use recording::call_stacks::LaunchSite;
use serde::Serialize;

use crate::metrics::{KernelMetrics, Metrics};

#[derive(Serialize)]
pub struct Finding {
    /// The rule's name, which scripts rely on.
    pub kind: &'static str,
    /// The kernel's place among the report's kernels, if the finding is about one.
    pub kernel: Option<usize>,
    pub title: String,
    /// The most that could be gained, summed over all GPUs.
    pub at_stake_ns: u64,
    pub evidence: String,
    pub advice: String,
    /// The time at stake as a share of elapsed time, or of kernel time where gaps are not judged.
    pub percent: f64,
    /// The user's line that the finding is most about, if there are launch stacks.
    pub site: Option<LaunchSite>,
}

impl Finding {
    pub(super) fn new(
        kind: &'static str,
        title: &str,
        at_stake_ns: f64,
        evidence: String,
        advice: &str,
    ) -> Self {
        Self {
            kind,
            kernel: None,
            title: title.to_owned(),
            at_stake_ns: at_stake_ns as u64,
            evidence,
            advice: advice.to_owned(),
            percent: 0.0,
            site: None,
        }
    }
}

/// What a rule about one kernel looks at.
pub struct KernelFacts<'a> {
    pub kernel: &'a KernelMetrics,
    pub total: &'a KernelTotal,
    pub run: &'a Metrics,
}
