//! The change in energy, and whether the two runs had the same clocks.

use serde::Serialize;

use crate::metrics::Metrics;

/// Clocks that differ by this share are enough to explain a change.
const LEAST_CLOCK_CHANGE: f64 = 0.03;

#[derive(Serialize)]
pub struct EnergyChange {
    pub before_joules: f64,
    pub after_joules: f64,
    #[serde(rename = "change_percent")]
    pub percent: Option<f64>,
}

impl EnergyChange {
    pub(super) fn new(before: &Metrics, after: &Metrics) -> Option<Self> {
        let [before, after] = [before, after].map(|run| run.energy.as_ref()?.joules);
        let (before, after) = (before?, after?);
        Some(Self {
            before_joules: before,
            after_joules: after,
            percent: (before > 0.0).then(|| 100.0 * (after - before) / before),
        })
    }
}

pub(super) fn caveat(before: &Metrics, after: &Metrics) -> Option<String> {
    if before.energy.is_some() != after.energy.is_some() {
        return Some(
            "only one run has samples of power, so energy and clocks are not compared".to_owned(),
        );
    }
    let [before, after] = [before, after].map(|run| run.energy.as_ref()?.clock_mhz());
    let (before, after) = (before?, after?);
    ((after - before).abs() >= LEAST_CLOCK_CHANGE * before).then(|| {
        format!(
            "the runs' clocks differ: kernels ran at {before:.0} MHz before and at {after:.0} MHz \
             after, which alone changes their times"
        )
    })
}
